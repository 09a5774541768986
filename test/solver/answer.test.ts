import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import fc from 'fast-check';
import { answerChallenges } from '../../src/solver/answer.ts';
import { challenge, PREFIX, seeded } from '../support/challenges.ts';
import { http } from '../support/http.ts';
import { stopAll, until } from '../support/processes.ts';
import { startSolver } from '../support/solver.ts';

after(stopAll);

describe('the public port', () => {
  let solver;
  before(async () => {
    solver = await startSolver();
  });
  const reasonOf = async (path, host = 'shop.example', options = {}) => {
    const { status, headers, text } = await http(solver.url, { path, headers: { host }, ...options });
    assert.equal(headers['cache-control'], 'no-store');
    assert.equal(text, `${headers['acme-solver']}\n`, 'the body echoes nothing');
    return `${status} ${headers['acme-solver']}`;
  };

  it('answers GET and HEAD with the exact key authorization, again and again', async () => {
    const pushed = await solver.push(challenge());
    for (let count = 0; count < 10; count++) await solver.expectAnswer(pushed);
    const { status, headers, text } = await solver.fetch(pushed, { method: 'HEAD' });
    assert.deepEqual([status, text, headers['content-length']], [200, '', '87']);
    assert.deepEqual(
      [headers['content-type'], headers['x-content-type-options'], headers['cache-control']],
      ['text/plain', 'nosniff', 'no-store'],
    );
  });

  for (const [domain, ...hosts] of [
    ['2001:db8::1', '[2001:db8::1]', '[2001:DB8:0::1]:80'],
    ['example.com', 'ExAmPle.COM:80', 'example.com.'],
    ['bücher.example', 'xn--bcher-kva.example'],
    ['192.0.2.1', '192.0.2.1:80'],
    [`${'a'.repeat(63)}.`.repeat(3) + 'b'.repeat(61)],
  ]) {
    it(`matches ${domain.slice(0, 20)} however Host spells it`, async () => {
      const pushed = await solver.push(challenge(domain));
      for (const host of hosts.length ? hosts : [domain]) await solver.expectAnswer(pushed, { headers: { host } });
    });
  }

  it('answers two orders for one name, and one token for two names', async () => {
    const first = challenge();
    const all = await solver.push([first, challenge(), challenge('other.example', first.token, 'x'.repeat(43))]);
    for (const each of all) await solver.expectAnswer(each);
  });

  it('takes a query and an absolute target', async () => {
    const pushed = await solver.push(challenge());
    await solver.expectAnswer(pushed, { path: `${PREFIX}${pushed.token}?x=1` });
    await solver.expectAnswer(pushed, {
      path: `http://shop.example${PREFIX}${pushed.token}`,
      headers: { host: 'proxy' },
    });
  });

  it('gives each refusal its reason', async () => {
    const { token } = await solver.push(challenge('shop.example', 'MixedCaseToken_0123456789'));
    assert.equal(await reasonOf(PREFIX + token.toLowerCase()), '404 unknown-token');
    assert.equal(await reasonOf(PREFIX + token, 'shop.example.evil.example'), '404 other-host');
    assert.equal(await reasonOf(PREFIX + token, 'shop.example/x'), '404 malformed-host');
    for (const bad of ['index.php', '', `${token}/`, `%4d${token.slice(1)}`, '<script>']) {
      assert.equal(await reasonOf(PREFIX + bad), '404 malformed-token');
    }
    for (const path of ['/', '/metrics', '/v1/challenges', `/x${PREFIX}${token}`])
      assert.equal(await reasonOf(path), '404 other-path');
    for (const method of ['PUT', 'DELETE', 'POST'])
      assert.equal(await reasonOf(PREFIX + token, 'shop.example', { method }), '405 other-method');
    assert.equal(await reasonOf('/healthz', '10.0.0.1'), '200 healthy');
    assert.equal(await solver.metric('answers_total{outcome="miss",reason="malformed-token"}'), 5);
    assert.deepEqual(
      solver.logs().filter(({ level }) => level === 'error'),
      [],
    );
  });

  it('logs both names when a proxy replaces Host, and ignores a forwarded host by default', async () => {
    const pushed = await solver.push(challenge('real.example'));
    assert.equal(
      (await solver.fetch(pushed, { headers: { host: '10.1.2.3:8089', 'x-forwarded-host': 'real.example' } })).status,
      404,
    );
    const line = await until('the log', () =>
      solver.logs('missed').find(({ pushedFor }) => pushedFor === 'real.example'),
    );
    assert.deepEqual([line.host, line.hostFrom], ['10.1.2.3:8089', 'Host']);
  });

  it("logs a challenge's push, its first fetches and its removal", async () => {
    const pushed = await solver.push(challenge());
    for (let count = 0; count < 30; count++) await solver.fetch(pushed, { headers: { 'user-agent': 'the "CA"' } });
    await solver.remove(pushed);
    const story = () => solver.logs().filter((line) => JSON.stringify(line).includes(pushed.token));
    await until('the log', () => story().at(-1).msg === 'removed');
    assert.deepEqual(
      story().map(({ msg }) => msg),
      ['pushed', ...Array(12).fill('fetched'), 'removed'],
    );
    assert.deepEqual([story()[1].address, story()[1].userAgent], ['127.0.0.1', 'the "CA"']);
  });
});

describe('a forwarded host', () => {
  const statusWith = async (header, proxy, value) => {
    const solver = await startSolver(['--host-header', header, '--trusted-proxy', proxy]);
    return (await solver.fetch(await solver.push(challenge()), { headers: { host: '10.1.2.3', [header]: value } }))
      .status;
  };
  it('counts from a trusted proxy', async () => {
    assert.equal(await statusWith('X-Forwarded-Host', '127.0.0.0/8', 'forged.example, shop.example'), 200);
    assert.equal(await statusWith('Forwarded', '127.0.0.1', 'for=192.0.2.1;host="shop.example:80";proto=http'), 200);
  });
  it('counts from no one else, and only in its last entry', async () => {
    assert.equal(await statusWith('X-Forwarded-Host', '10.0.0.0/8', 'shop.example'), 404);
    assert.equal(await statusWith('X-Forwarded-Host', '127.0.0.0/8', 'shop.example, other.example'), 404);
  });
});

it('any path gets the key authorization only if it is exactly the challenge path', () => {
  const { token, keyAuthorization } = challenge();
  const lookup = (domain, asked) => {
    assert.match(asked, /^[\w-]{22,255}$/, 'a malformed token must not reach the store');
    return domain === 'a.example' && asked === token ? { keyAuthorization } : { reason: 'unknown-token' };
  };
  const handle = answerChallenges({ lookup, healthPaths: [] });
  const piece = fc.oneof(fc.constantFrom(PREFIX, token, '/', '..', '?', '#', '%2f', '\n'), fc.string());
  const property = fc.property(
    fc.constantFrom('/', PREFIX, PREFIX + token),
    fc.array(piece, { maxLength: 3 }),
    (start, rest) => {
      const url = start + rest.join('');
      const sent = {};
      handle(
        { method: 'GET', url, headers: { host: 'a.example' } },
        { writeHead: (status) => ({ end: (body) => Object.assign(sent, { status, body }) }) },
      );
      if (url.split('?')[0] === PREFIX + token) assert.deepEqual(sent, { status: 200, body: keyAuthorization });
      else assert.match(`${sent.status} ${sent.body}`, /^404 [a-z-]+\n$/);
    },
  );
  fc.assert(property, seeded(3000));
});
