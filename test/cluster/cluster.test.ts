// The chart, the controller and the image together, on a real kubelet behind Traefik.
import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { fulfilCertificate, issueAsCertManager, order } from '../lab/cert-manager.ts';
import { NODE, startCluster } from '../lab/cluster.ts';
import { IMAGE } from '../lab/image.ts';
import { namesIn } from '../support/certificates.ts';
import { challenge, names, PREFIX } from '../support/challenges.ts';
import { http } from '../support/http.ts';
import { httpRoute, httpRoutes, ingress, ingresses, serviceFor, solverPod } from '../support/objects.ts';
import { startPebble } from '../support/pebble.ts';
import { inParallel, must, stopAll, until } from '../support/processes.ts';
import { SolverAt } from '../support/solver.ts';

after(stopAll);
const gateway = { name: 'edge', namespace: 'shop' };
const hosts = { exact: names(50, 'exact.example'), wild: names(50, 'wild.example') };
const issuers = [{ kind: 'ClusterIssuer', name: 'standing', domains: ['*.example'], namespaces: ['shop'] }];
const values = {
  routes: [
    { kind: 'traefik', className: 'traefik', discover: true },
    { kind: 'gateway', parentRefs: [gateway], discover: true },
  ],
  certManager: { enabled: true, issuers, clusterIssuer: { enabled: true, name: 'standing' } },
};

describe('on a one-node cluster', () => {
  let cluster, pebble;
  const slowly = { limitMs: 90_000, everyMs: 250 };
  const reachesSolver = (host) =>
    until(`a route for ${host}`, async () => (await cluster.visit(host, `${PREFIX}x`)).headers['acme-solver'], slowly);
  const push = ({ domain, keyAuthorization }) =>
    cluster.kubectl([
      '-n',
      'acme',
      'exec',
      'deploy/acme-solver',
      '--',
      'acme-solver',
      'push',
      domain,
      keyAuthorization,
    ]);
  const discovered = async () =>
    (
      await Promise.all(
        [ingresses, httpRoutes].map((path) =>
          cluster.api('GET', `${path('acme')}?labelSelector=acme-solver/discovered-for`),
        ),
      )
    ).flatMap(({ items }) => items);

  before(async () => {
    [cluster, pebble] = await Promise.all([startCluster(), startPebble(80, { address: NODE })]);
    for (const name of ['acme', 'shop']) await cluster.restrictedNamespace(name);
    const apiVersion = 'gateway.networking.k8s.io/v1';
    const listeners = [{ name: 'http', port: 80, protocol: 'HTTP', allowedRoutes: { namespaces: { from: 'All' } } }];
    await cluster.apply(
      {
        apiVersion,
        kind: 'GatewayClass',
        metadata: { name: 'traefik' },
        spec: { controllerName: 'traefik.io/gateway-controller' },
      },
      { apiVersion, kind: 'Gateway', metadata: gateway, spec: { gatewayClassName: 'traefik', listeners } },
    );
    const application = solverPod('app', challenge(), IMAGE, { spec: { resources: {} } });
    Object.assign(application.spec.containers[0], {
      command: ['node', '-e'],
      args: ["http.createServer((_, response) => response.end('the application')).listen(8089)"],
    });
    await until('the application', () => cluster.api('POST', '/api/v1/namespaces/shop/pods', application));
    await cluster.api('POST', '/api/v1/namespaces/shop/services', serviceFor('app'));
    await cluster.api(
      'POST',
      ingresses('shop'),
      ingress('app', [...hosts.exact, '*.wild.example'], { className: 'traefik' }),
    );
    await cluster.api('POST', httpRoutes('shop'), httpRoute('app', ['gateway.example'], gateway));
  });

  describe('side by side', { concurrency: true }, () => {
    it("the image as cert-manager's solver pod outlasts 30 s of wrk in 64Mi, and stops within a second", async (test) => {
      const pending = challenge();
      await cluster.api('POST', '/api/v1/namespaces/shop/pods', solverPod('flooded', pending, IMAGE));
      const statusOf = async () => (await cluster.api('GET', '/api/v1/namespaces/shop/pods/flooded')).status;
      const pod = await until(
        'the pod',
        async () => new SolverAt({ url: `http://${(await statusOf()).podIP.toString()}:8089` }),
        slowly,
      );
      await until('an answer', () => pod.fetch(pending), slowly);
      test.diagnostic(
        (
          await must('wrk', [
            '-t1',
            '-c256',
            '-d30s',
            '--timeout',
            '10s',
            '-H',
            `Host: ${pending.domain}`,
            pod.url + PREFIX + pending.token,
          ])
        ).match(/Requests\/sec.*/)[0],
      );
      await pod.expectAnswer(pending);
      const [{ restartCount, state }] = (await statusOf()).containerStatuses;
      assert.deepEqual([restartCount, Object.keys(state)], [0, ['running']]);

      const pid = Number(await must('pgrep', ['-f', '--', `--token=${pending.token}`]));
      const began = performance.now();
      process.kill(pid, 'SIGTERM');
      await until('the exit', () => must('test', ['!', '-e', `/proc/${pid}`]).then(() => true));
      test.diagnostic(`stopped in ${Math.round(performance.now() - began)} ms`);
      assert.ok(performance.now() - began < 1000);
      await until('exit code 0', async () => (await statusOf()).phase === 'Succeeded', slowly);
    });

    describe('the chart alone', { concurrency: 1 }, () => {
      it('installs with only the image set, and passes helm test, under restricted Pod Security', async () => {
        await cluster.helm.deploy('acme-solver', 'acme', {}, '--wait');
        assert.match(await cluster.helm('test', 'acme-solver', '-n', 'acme', '--logs'), /unknown-token/);
      });

      for (const [domain, route] of [
        ['gateway.example', { kind: 'gateway', parentRefs: [gateway] }],
        [hosts.exact[0], { kind: 'traefik', className: 'traefik' }],
      ]) {
        it(`gets a certificate through a ${route.kind} route, ahead of the application`, async () => {
          await cluster.helm.deploy('acme-solver', 'acme', { routes: [{ ...route, hosts: [domain] }] });
          await reachesSolver(domain);
          assert.deepEqual(
            namesIn(await order(pebble, [domain], (pending, validate) => push(pending).then(validate))),
            [domain],
          );
          await until('the application', async () => (await cluster.visit(domain, '/')).text === 'the application');
        });
      }

      it('answers over HTTPS too, for a proxy in front that redirects', async () => {
        const { headers } = await http(`https://${NODE}${PREFIX}x`, {
          headers: { host: hosts.exact[0] },
          rejectUnauthorized: false,
        });
        assert.equal(headers['acme-solver'], 'malformed-token');
      });
    });
  });

  it('a rolling upgrade, which adds the controller, loses no fetch', async (test) => {
    const pushed = challenge(hosts.exact[0]);
    await push(pushed);
    const podNames = async () =>
      (await cluster.pods('acme', 'app.kubernetes.io/component=solver')).map(({ metadata }) => metadata.name);
    const old = await podNames();
    const answers = {};
    let upgrading = true;
    const fetching = inParallel(2, 2, async () => {
      while (upgrading) {
        const { status } = await cluster.visit(pushed.domain, PREFIX + pushed.token);
        answers[status] = (answers[status] ?? 0) + 1;
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
    });
    try {
      await Promise.all([
        cluster.helm.deploy('acme-solver', 'acme', values, '--wait'),
        fulfilCertificate(cluster, 'acme', 'acme-solver-api'),
      ]);
      await until('the old pods to go', async () => !(await podNames()).some((name) => old.includes(name)), slowly);
    } finally {
      upgrading = false;
      await fetching;
    }
    test.diagnostic(JSON.stringify(answers));
    assert.deepEqual(Object.keys(answers), ['200']);
  });

  it('helm test pushes over TLS and fetches from every replica', async () => {
    await cluster.helm('test', 'acme-solver', '-n', 'acme');
    assert.equal(
      (await cluster.kubectl(['-n', 'acme', 'logs', 'acme-solver-test', '-c', 'replicas'])).match(/: ok$/gm).length,
      2,
    );
  });

  it('applications on exact and wildcard hosts get 100 names, with no change to our routes', async () => {
    await until('the routes', async () => (await discovered()).length === 2);
    const versions = async () => (await discovered()).map(({ metadata }) => `${metadata.uid} ${metadata.generation}`);
    const [before, all] = [await versions(), [...hosts.exact, ...hosts.wild]];
    assert.deepEqual(namesIn(await issueAsCertManager(cluster, pebble, 'standing', 'shop', all)), all.toSorted());
    assert.deepEqual(await versions(), before);
    for (const host of [...all, 'gateway.example'])
      assert.equal((await cluster.visit(host, '/')).text, 'the application');
  });

  it('after all that, a server-side diff is empty', async () => {
    const manifest = await cluster.helm('get', 'manifest', 'acme-solver', '-n', 'acme');
    assert.equal(await cluster.kubectl(['diff', '--server-side', '-f', '-'], manifest), '');
  });

  it('pod mode gets a certificate through our image, past the standing route', async () => {
    const clusterIssuer = { enabled: true, name: 'pods', mode: 'pod', className: 'traefik' };
    await cluster.helm.deploy('acme-solver', 'acme', {
      ...values,
      certManager: { ...values.certManager, clusterIssuer },
    });
    assert.deepEqual(namesIn(await issueAsCertManager(cluster, pebble, 'pods', 'shop', [hosts.exact[1]])), [
      hosts.exact[1],
    ]);
  });

  it("the controller's routes go with the release", async () => {
    await cluster.helm('uninstall', 'acme-solver', '-n', 'acme');
    await until('garbage collection', async () => (await discovered()).length === 0, slowly);
  });
});
