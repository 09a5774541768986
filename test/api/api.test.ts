import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, it } from 'node:test';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { parse } from 'yaml';
import { STATUS_OF_CODE } from '../../src/api/problem.ts';
import { routes } from '../../src/api/routes.ts';
import { challenge, challenges, idOf } from '../support/challenges.ts';
import { rawSocket } from '../support/http.ts';
import { repository, stopAll, until } from '../support/processes.ts';
import { KEY, startSolver } from '../support/solver.ts';

const openapi = parse(readFileSync(`${repository}/docs/openapi.yaml`, 'utf8'));
const ajv = new Ajv2020({ strict: false, validateFormats: false });
const fits = (schema, data) => ajv.validate({ ...schema, components: openapi.components }, data);
const ALL = '/v1/challenges';
const pathOf = ({ domain, token }) => `${ALL}/${encodeURIComponent(domain)}/${token}`;

after(stopAll);

describe('the push API', () => {
  let solver;
  before(async () => {
    solver = await startSolver(['--max-challenges', 3000]);
  });

  /** Every call in this suite is held against the OpenAPI file. */
  async function call(method, path, body, options) {
    const reply = await solver.call(method, path, body, options);
    const operation = (openapi.paths[path.split('?')[0]] ?? openapi.paths[`${ALL}/{domain}/{token}`])[
      method.toLowerCase()
    ];
    const listed = operation.responses[reply.status];
    assert.ok(listed, `${method} ${path} does not list ${reply.status}`);
    const { content } = listed.$ref ? openapi.components.responses[listed.$ref.split('/').at(-1)] : listed;
    if (content) assert.ok(fits(content[reply.headers['content-type']].schema, reply.json), ajv.errorsText());
    else assert.equal(reply.text, '');
    if (typeof body === 'object' && reply.status <= 400) {
      const isSchemaFault = reply.status === 400 && /invalid_(request|ttl)/.test(reply.json.code);
      if (reply.status < 400 || isSchemaFault)
        assert.equal(fits(operation.requestBody.content['application/json'].schema, body), !isSchemaFault);
    }
    return reply;
  }

  it('has the routes and error codes that the OpenAPI file lists', () => {
    const listed = Object.entries(openapi.paths).flatMap(([path, item]) =>
      Object.keys(item)
        .filter((key) => key !== 'parameters')
        .map((method) => `${method.toUpperCase()} ${path}`),
    );
    assert.deepEqual(listed.sort(), routes.map(({ method, path }) => `${method} ${path}`).sort());
    assert.deepEqual(openapi.components.schemas.Problem.properties.code.enum, Object.keys(STATUS_OF_CODE));
  });

  it('puts and deletes one challenge, whatever its token looks like', async () => {
    for (const token of [`-${'a'.repeat(42)}`, 'b'.repeat(28), 'c'.repeat(64)]) {
      const one = challenge('Bücher.example', token);
      const { json } = await call('PUT', pathOf(one), {
        keyAuthorization: `${one.keyAuthorization}\n`,
        ttlSeconds: 60,
      });
      assert.deepEqual({ ...json, expiresAt: 0 }, { ...one, domain: 'xn--bcher-kva.example', expiresAt: 0 });
      assert.ok(Math.abs(Date.parse(json.expiresAt) - Date.now() - 60_000) < 10_000);
      await solver.expectAnswer(json);
      for (let count = 0; count < 2; count++) assert.equal((await call('DELETE', pathOf(one))).status, 204);
      assert.equal(await solver.statusOf(json), 404);
    }
  });

  it('takes, lists in pages and removes the largest batch', async () => {
    const long = (index) => `${index}.`.padStart(61, 'a') + `${'a'.repeat(63)}.`.repeat(2) + 'b'.repeat(63);
    const batch = Array.from({ length: 1000 }, (_, index) => challenge(long(index), `${index}`.padEnd(255, 't')));
    assert.equal((await call('POST', ALL, { challenges: batch })).json.challenges.length, 1000);
    const listed = [];
    for (let next = ''; next !== undefined; ) {
      const { json } = await call('GET', `${ALL}?limit=250&after=${encodeURIComponent(next)}`);
      listed.push(...json.challenges.map(({ token }) => token));
      next = json.next;
    }
    assert.deepEqual(listed, batch.map(({ token }) => token).sort());
    assert.deepEqual((await call('GET', `${ALL}?domain=${long(7).toUpperCase()}`)).json.challenges.map(idOf), [
      idOf(batch[7]),
    ]);
    assert.equal((await call('POST', `${ALL}/remove`, { challenges: batch.map(idOf) })).status, 204);
    assert.deepEqual((await call('GET', ALL)).json, { challenges: [] });
  });

  const good = challenge();
  const withSecond = (entry) => ({ challenges: [good, { ...challenge(), ...entry }] });
  for (const [what, body, status, code, detail] of [
    [
      'a mismatched token',
      withSecond({ token: 'x'.repeat(43) }),
      400,
      'invalid_key_authorization',
      /^challenges\[1\].*does not match/,
    ],
    ['a wildcard', withSecond({ domain: '*.shop.example' }), 400, 'invalid_domain', /^challenges\[1\].*wildcard/],
    ['a URL', withSecond({ domain: 'http://shop.example/' }), 400, 'invalid_domain', /URL/],
    ['a misspelt field', withSecond({ ttl: 5 }), 400, 'invalid_request', /^challenges\[1\]: ttl is not a known field/],
    [
      'a missing field',
      { challenges: [{ domain: 'a.example' }] },
      400,
      'invalid_request',
      /keyAuthorization is missing/,
    ],
    ['a TTL as text', withSecond({ ttlSeconds: '60' }), 400, 'invalid_request', /ttlSeconds must be a number/],
    ['a TTL over 7 days', withSecond({ ttlSeconds: 604_801 }), 400, 'invalid_ttl', /7 days/],
    ['broken JSON', '{"challenges": [', 400, 'invalid_request', /not JSON/],
    ['no body', '', 400, 'invalid_request', /not JSON/],
    ['null', 'null', 400, 'invalid_request', /top level has no value/],
    ['1,001 entries', { challenges: [good, ...challenges(1000)] }, 413, 'too_large', /at most 1000/],
    ['an oversized body', ' '.repeat(1_100_000), 413, 'too_large', /1 MiB/],
    ['deep nesting', '['.repeat(500_000), 413, 'too_large', /objects and arrays/],
  ]) {
    it(`refuses ${what}, and stores nothing`, async () => {
      const { json } = await call('POST', ALL, body);
      assert.deepEqual([json.status, json.code], [status, code]);
      assert.match(json.detail, detail);
      assert.equal(await solver.statusOf(good), 404);
    });
  }

  it('counts the bytes of a chunked body', async () => {
    const options = { headers: { 'transfer-encoding': 'chunked' } };
    assert.equal((await call('POST', ALL, ' '.repeat(1_100_000), options)).status, 413);
    assert.equal((await call('POST', ALL, '\ufeff{"challenges": []}\r\n', options)).status, 200);
  });

  it("bounds one client's unfinished bodies, and frees the room when they end", async () => {
    const stalled = [await rawSocket(solver.apiPort), await rawSocket(solver.apiPort)];
    const head = `POST ${ALL} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${KEY}\r\nContent-Length: 1048576\r\n\r\n`;
    for (const { socket } of stalled) socket.write(head);
    const status = async () => (await call('POST', ALL, '{"challenges":[]}'.padEnd(900_000))).status;

    await until('a 429', async () => (await status()) === 429, { everyMs: 200 });
    for (const { socket } of stalled) socket.destroy();
    await until('room', async () => (await status()) === 200);
  });

  it('refuses bad queries, paths and methods', async () => {
    for (const query of ['limit=0', 'limit=x', 'limit=1001', 'domian=a', 'after=x'])
      assert.equal((await call('GET', `${ALL}?${query}`)).status, 400);
    assert.equal((await call('DELETE', `${ALL}/%ff/${good.token}`)).status, 400);
    assert.equal((await call('DELETE', `${ALL}/a.example/short`)).json.code, 'invalid_token');
    assert.equal((await solver.call('GET', '/v2')).json.code, 'not_found');
    assert.equal((await solver.call('PATCH', ALL)).headers.allow, 'GET, POST');
  });

  it('takes nothing without the key, and never logs a key', async () => {
    for (const key of [null, 'wrong-key-0123456789', `${KEY}x`]) {
      const { status, headers } = await call('POST', ALL, { challenges: [good] }, { key });
      assert.deepEqual([status, headers['www-authenticate']], [401, 'Bearer']);
    }
    assert.equal(await solver.statusOf(good), 404);
    assert.equal(await solver.metric('api_requests_total{operation="push",outcome="unauthorized"}'), 3);
    assert.doesNotMatch(solver.process.output.stdout, /key-0123456789/);
  });

  it('answers 507 when the store is full', async () => {
    await solver.fill(3000);
    assert.equal(
      (await call('PUT', pathOf(good), { keyAuthorization: good.keyAuthorization })).json.code,
      'store_full',
    );
  });
});
