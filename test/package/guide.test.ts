// The machines guide and the curl recipe, run as written but for paths, names and ports.
import assert from 'node:assert/strict';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { pairIn } from '../support/certificates.ts';
import { challenge } from '../support/challenges.ts';
import { blockIn } from '../support/manual.ts';
import { nginxPeer, startNginx } from '../support/nginx.ts';
import { pebblePeer, startPebble } from '../support/pebble.ts';
import { debian, needs } from '../support/peers.ts';
import { freePort, must, program, repository, run, stopAll, tempDir } from '../support/processes.ts';
import { redisPeer, startRedis } from '../support/redis.ts';
import { listenFlags, Service } from '../support/solver.ts';

after(stopAll);
const GUIDE = 'docs/machines.md';
const unit = join(repository, 'deploy/systemd/acme-solver.service');

describe('the machines guide', needs(pebblePeer, nginxPeer, redisPeer, debian('certbot', 'curl', 'systemd')), () => {
  const [etc, bin, certbotHome] = [tempDir(), tempDir(), tempDir()];
  const PATH = `${bin}:${dirname(process.execPath)}:/usr/bin:/bin`;
  const solvers = [];
  let env;
  const local = (text) =>
    text
      .replaceAll('/etc/acme-solver', etc)
      .replaceAll('solver.internal:8090', `localhost:${solvers[0]?.ports[1]}`)
      .replaceAll('solver.internal', 'localhost');
  const shell = (script, variables) =>
    must('env', [
      '-i',
      `PATH=${PATH}`,
      ...Object.entries({ ...env, ...variables }).map((pair) => pair.join('=')),
      'sh',
      '-ec',
      local(script),
    ]);

  before(async () => {
    symlinkSync(program, join(bin, 'acme-solver'));
    await shell(blockIn(GUIDE, 'openssl req'));
    const redis = await startRedis(
      (await shell(blockIn(GUIDE, 'appendonly')))
        .trim()
        .split('\n')
        .flatMap((line) => `--${line}`.split(' ')),
    );
    await shell(blockIn(GUIDE, 'ACME_SOLVER_LISTEN').replace('redis.internal:6379', `127.0.0.1:${redis.port}`));
    const settings = Object.fromEntries(
      readFileSync(join(etc, 'environment'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => line.split('=')),
    );
    const execStart = /^ExecStart=(.*)/m.exec(readFileSync(unit, 'utf8'))[1].split(' ');
    while (solvers.length < 2) {
      const { flags, ports, solver, metrics } = await listenFlags();
      const service = new Service({ url: `http://${solver}`, metrics: `http://${metrics}` });
      solvers.push(
        await Object.assign(service, {
          ports,
          command: [...execStart, ...flags],
          options: { env: { ...settings, PATH } },
        }).start(),
      );
    }

    const port = await freePort();
    const location = blockIn('docs/routing.md', 'location ^~').replace('127.0.0.1:8089', 'solvers');
    await startNginx(
      port,
      `upstream solvers { ${solvers.map(({ ports }) => `server 127.0.0.1:${ports[0]};`).join(' ')} } server { listen 127.0.0.1:${port}; ${location} }`,
    );
    const pebble = await startPebble(port);
    const certbotFlags = `-n --agree-tos --register-unsafely-without-email --server ${pebble.directory} --config-dir ${certbotHome} --work-dir ${certbotHome} --logs-dir ${certbotHome}`;
    writeFileSync(join(bin, 'certbot'), `#!/bin/sh\nexec /usr/bin/certbot "$@" ${certbotFlags}\n`, { mode: 0o755 });
    env = { REQUESTS_CA_BUNDLE: pebble.caFile, ACME_SOLVER_CONNECT_TO: `127.0.0.1:${port}` };
  });

  it('has a unit that systemd accepts', async () => {
    const { code, stdout, stderr } = await run('systemd-analyze', ['verify', unit]);
    assert.deepEqual([code, (stdout + stderr).includes('acme-solver')], [0, false], stderr);
  });

  it("gets a certificate with certbot, and renews it from cron's bare environment", async () => {
    await shell(blockIn(GUIDE, 'certbot certonly'));
    const first = pairIn(certbotHome, 'live/shop.example');
    await shell(`${blockIn(GUIDE, '* * * root').split(' root ')[1].trim()} --force-renewal --no-random-sleep-on-renew`);
    assert.notEqual(pairIn(certbotHome, 'live/shop.example').serial, first.serial);
    for (const solver of solvers) assert.ok((await solver.metric('answers_total{outcome="ok",reason="found"}')) > 0);
  });

  it('pushes and removes with the curl recipe', async () => {
    const pending = challenge('shop.example', `-${'a'.repeat(42)}`);
    const call = (name) =>
      shell(blockIn('docs/clients.md', 'present()') + name, {
        DOMAIN: pending.domain,
        TOKEN: pending.token,
        KEY_AUTHORIZATION: pending.keyAuthorization,
      });
    await call('present');
    await solvers[1].expectAnswer(pending);
    await call('clean_up');
    assert.equal(await solvers[0].statusOf(pending), 404);
  });
});
