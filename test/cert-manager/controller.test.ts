// The controller against a real API server, with the chart's own roles and configuration.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { after, before, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { sha256Of } from '../../src/client/api-key.ts';
import { hostsOf } from '../../src/routes/objects.ts';
import { challenge, challenges, names, PREFIX, THUMBPRINT } from '../support/challenges.ts';
import { startController } from '../support/controller.ts';
import { installCrds } from '../support/crds.ts';
import { kubernetesEngine } from '../support/engines.ts';
import { render } from '../support/helm.ts';
import { listening } from '../support/http.ts';
import { challengeObject, challengesIn, httpRoute, httpRoutes, ingress, ingresses } from '../support/objects.ts';
import { needs } from '../support/peers.ts';
import { stopAll, tempFile, until } from '../support/processes.ts';
import { KEY, startSolver } from '../support/solver.ts';

after(stopAll);

describe('the controller', needs(...kubernetesEngine.peers), () => {
  let plane;
  before(async () => {
    ({ plane } = await kubernetesEngine.start());
    await installCrds(plane);
    for (const name of ['shop', 'other']) await plane.api('POST', '/api/v1/namespaces', { metadata: { name } });
  });

  let releases = 0;
  async function deploy(test, values, flags = []) {
    const release = `acme-solver-c${++releases}`;
    const objects = await render(values, { release });
    await plane.apply(...objects.filter(({ kind }) => /Role|ServiceAccount|ConfigMap/.test(kind)));
    const config = parse(objects.find(({ data }) => data?.['controller.yaml']).data['controller.yaml']);
    const token = tempFile(await plane.tokenFor('acme', `${release}-controller`));
    const start = async () => {
      const controller = await startController(config, [
        '--kube-url',
        plane.url,
        '--kube-ca-file',
        plane.tls.certFile,
        '--kube-token-file',
        token,
        '--namespace',
        'acme',
        ...flags,
      ]);
      test.after(() => controller.stop());
      return controller;
    };
    return Object.assign(await start(), { release, startTwin: start });
  }

  const eventFor = ({ metadata }, reason) =>
    until(
      `a ${reason} Event`,
      async () =>
        (await plane.api('GET', `/api/v1/events?fieldSelector=involvedObject.uid=${metadata.uid},reason=${reason}`))
          .items[0]?.message,
      { everyMs: 200 },
    );

  describe('with Challenges', () => {
    const serving = (name, rule) => ({
      certManager: {
        enabled: true,
        issuers: [{ kind: 'ClusterIssuer', name, domains: ['*.shop.example'], namespaces: ['shop'], ...rule }],
      },
    });
    const create = (name, pending, spec, namespace = 'shop') =>
      plane.api(
        'POST',
        challengesIn(namespace),
        challengeObject(pending, { issuerRef: { kind: 'ClusterIssuer', name }, ...spec }),
      );
    const pathOf = ({ metadata }) => `${challengesIn(metadata.namespace)}/${metadata.name}`;
    const answers = (solver, pending, status = 200, limitMs = 30_000) =>
      until(`a ${status}`, async () => (await solver.statusOf(pending)) === status, { limitMs });

    it('pushes on first sight for ten minutes, removes at every kind of end, and writes to none', async (test) => {
      const solver = await startSolver();
      await deploy(test, serving('ends'), solver.clientFlags);
      for (const state of ['valid', 'invalid', 'expired', 'errored', undefined]) {
        const pending = challenge('a.shop.example');
        const object = await create('ends', pending);
        await answers(solver, pending);
        const [{ expiresAt }] = (await solver.call('GET', '/v1/challenges')).json.challenges;
        assert.equal(Math.round((Date.parse(expiresAt) - Date.now()) / 60_000), 10);
        assert.deepEqual(await plane.api('GET', pathOf(object)), object);
        await (state
          ? plane.api('PATCH', `${pathOf(object)}/status`, { status: { state } })
          : plane.api('DELETE', pathOf(object)));
        await answers(solver, pending, 404);
      }
    });

    it('never pushes for another issuer, domain, namespace or account, nor DNS-01, and says why where it is listed', async (test) => {
      const solver = await startSolver();
      const values = serving('listed', { thumbprint: THUMBPRINT });
      values.certManager.issuers.push({
        kind: 'Issuer',
        name: 'local',
        namespace: 'shop',
        domains: ['*'],
        namespaces: ['*'],
      });
      const controller = await deploy(test, values, solver.clientFlags);
      const own = () => challenge('a.shop.example');
      await create('unlisted', own());
      await create('listed', own(), { type: 'DNS-01' });
      await create('listed', own(), { issuerRef: { kind: 'Issuer', name: 'listed' } });
      await create('listed', own(), { issuerRef: { kind: 'ClusterIssuer', name: 'listed', group: 'other.example' } });
      await create('local', own(), { issuerRef: { name: 'local' } }, 'other');
      for (const [object, why] of [
        [await create('listed', challenge('bank.example')), /not among the issuer's domains/],
        [await create('listed', own(), {}, 'other'), /namespace other is not/],
        [await create('listed', challenge('a.shop.example', undefined, 'x'.repeat(43))), /pinned thumbprint/],
        [await create('listed', { ...own(), keyAuthorization: '<script>' }), /keyAuthorization must be/],
      ]) {
        assert.match(await eventFor(object, 'Refused'), why);
      }
      const allowed = own();
      await create('local', allowed, { issuerRef: { name: 'local' } });
      await answers(solver, allowed);
      assert.deepEqual(
        [await solver.metric('challenges_pending'), await controller.metric('controller_challenges_stalled')],
        [1, 4],
      );
    });

    it('serves nothing until issuers are listed', async (test) => {
      const solver = await startSolver();
      await deploy(test, { certManager: { enabled: true } }, solver.clientFlags);
      await create('letsencrypt', challenge());
      await sleep(1200);
      assert.equal(await solver.metric('api_requests_total'), 0);
    });

    it('lets neither a silent solver nor a forbidden Challenge hold up the rest, and reports each stall', async (test) => {
      const access = JSON.stringify({
        version: 1,
        clients: [{ name: 'narrow', keySha256: [sha256Of(KEY)], domains: ['*.ok.shop.example'] }],
      });
      const solver = await startSolver([], { access: ['--access-file', tempFile(access)] });
      const silent = `http://127.0.0.1:${await listening(createServer(() => {}))}`;
      const batch = challenges(20, 'ok.shop.example');
      const forbidden = await create('stalls', challenge('no.shop.example'));
      const objects = await Promise.all(batch.map((each) => create('stalls', each)));
      const controller = await deploy(test, serving('stalls'), [
        '--solver',
        silent,
        ...solver.clientFlags,
        '--timeout',
        600,
      ]);
      for (const each of batch) await answers(solver, each);
      assert.ok((await solver.metric('api_requests_total{operation="push",outcome="ok"}')) <= 5, 'it batches');
      assert.match(await eventFor(forbidden, 'PushFailed'), /has no access to no\.shop\.example/);
      await controller.stop();

      const podTemplate = { spec: { nodeSelector: { 'acme-solver/never-schedule': 'true' } } };
      const standing = (ingress) =>
        create('stalls', challenge('a.ok.shop.example'), {
          solver: { http01: { ingress: { podTemplate, ...ingress } } },
        });
      const [edited, reclassed] = [
        await standing({ name: 'shop' }),
        await standing({ class: 'nginx' }),
        await standing({ ingressClassName: 'a.unserved' }),
      ];
      const second = await deploy(test, serving('stalls'), [...solver.clientFlags, '--stall-after', 1]);
      assert.match(await eventFor(edited, 'IngressOverridden'), /the Ingress shop.*edit-in-place/);
      assert.match(await eventFor(reclassed, 'IngressOverridden'), /the class nginx/);
      assert.match(await eventFor(objects[0], 'PendingTooLong'), /acme-solver check n0\.ok\.shop\.example/);
      assert.equal(await second.metric('controller_challenges_stalled{reason="IngressOverridden"}'), 2);
    });

    it('loses no pending Challenge when it, a solver or the API server is killed', async (test) => {
      const solvers = [await startSolver(), await startSolver()];
      const controller = await deploy(
        test,
        serving('kills'),
        solvers.flatMap(({ clientFlags }) => clientFlags),
      );
      const pending = [];
      const add = () => create('kills', pending[pending.push(challenge('a.shop.example')) - 1]);
      const converged = async () => {
        for (const solver of solvers) for (const each of pending) await answers(solver, each);
      };
      for (const victim of [controller, solvers[1]]) {
        await Promise.all([add(), add(), victim.stop()]);
        await add();
        await victim.start();
        await converged();
      }
      const ended = challenge('a.shop.example');
      const ending = await create('kills', ended);
      for (const solver of solvers) await answers(solver, ended);
      await plane.process.stop();
      await until('the metric', async () => (await controller.metric('controller_watches_up')) === 0);
      await plane.startApiServer();
      await until('the CRD to be served', () => plane.api('GET', pathOf(ending)));
      await add();
      await plane.api('DELETE', pathOf(ending));
      await converged();
      for (const solver of solvers) await answers(solver, ended, 404);
    });
  });

  describe('with routes', () => {
    const oursIn = async (path, { release }) =>
      (await plane.api('GET', `${path}?labelSelector=acme-solver/discovered-for=${release}`)).items;
    const settlesOn = (path, controller, hosts) =>
      until(
        'the routes',
        async () => {
          const objects = await oursIn(path, controller);
          assert.deepEqual(objects.flatMap(hostsOf).sort(), hosts.toSorted());
          return objects;
        },
        { everyMs: 100 },
      );
    const add = (object, namespace = 'shop') =>
      plane.api('POST', (object.kind === 'Ingress' ? ingresses : httpRoutes)(namespace), object);

    it('mirrors the selected hosts exactly, leaves the rest alone, and follows changes', async (test) => {
      const selected = { className: 'a', labels: { public: 'true' } };
      await add(
        ingress('app', ['shop.example', '*.shop.example', 'shared.example', 'own.example', undefined], selected),
      );
      await add(
        ingress('legacy', ['legacy.example'], {
          ...selected,
          className: undefined,
          annotations: { 'kubernetes.io/ingress.class': 'a' },
        }),
      );
      await add(ingress('in-place', ['in-place.example'], { ...selected, path: PREFIX + challenge().token }));
      await add(ingress('class', ['class.example'], { ...selected, className: 'z' }));
      await add(ingress('label', ['label.example'], { className: 'a' }));
      await add(ingress('namespace', ['namespace.example'], selected), 'other');
      await add(
        ingress('opts-out', ['shared.example'], { ...selected, annotations: { 'acme-solver/ignore': 'true' } }),
      );
      await add(ingress('own', ['own.example'], { className: 'a', path: PREFIX }), 'other');
      await add(
        ingress('solver', ['x.shop.example'], {
          ...selected,
          labels: { public: 'true', 'acme.cert-manager.io/http01-solver': 'true' },
        }),
      );
      const controller = await deploy(test, {
        routes: [{ kind: 'nginx', className: 'a', discover: { namespaces: ['shop'], labels: { public: true } } }],
      });
      const hosts = ['shop.example', '*.shop.example', 'legacy.example', 'in-place.example'];
      const [route] = await settlesOn(ingresses('acme'), controller, hosts);
      assert.deepEqual(
        route.metadata.ownerReferences.map(({ kind, name }) => `${kind} ${name.endsWith('-owner')}`),
        ['ConfigMap true'],
      );

      await plane.api('PATCH', `${ingresses('acme')}/${route.metadata.name}`, {
        spec: { rules: route.spec.rules.slice(1) },
      });
      await settlesOn(ingresses('acme'), controller, hosts);
      for (const name of ['app', 'legacy', 'in-place']) await plane.api('DELETE', `${ingresses('shop')}/${name}`);
      assert.deepEqual(await settlesOn(ingresses('acme'), controller, []), []);
    });

    it('packs 16 hosts to an HTTPRoute, with two controllers at once, and writes only on change', async (test) => {
      const parent = { name: 'edge', namespace: 'infra' };
      const controller = await deploy(test, {
        routes: [{ kind: 'gateway', parentRefs: [{ ...parent, sectionName: 'http' }], discover: true }],
      });
      const twin = await controller.startTwin();
      await add(httpRoute('elsewhere', ['elsewhere.example'], { name: 'edge' }));
      for (const [index, host] of names(40).entries())
        await add(httpRoute(`app-${index}`, [host], { ...parent, sectionName: 'https' }));
      const before = await settlesOn(httpRoutes('acme'), controller, names(40));
      assert.deepEqual(
        before.map((object) => hostsOf(object).length),
        [16, 16, 8],
      );

      await twin.stop();
      await controller.stop();
      await controller.start();
      await plane.api('DELETE', `${httpRoutes('shop')}/app-39`);
      const changed = await settlesOn(httpRoutes('acme'), controller, names(39));
      assert.deepEqual(changed.slice(0, 2), before.slice(0, 2));
      await until('the log', () => controller.logs('route written').length === 1);
    });

    it('routes the rest when an admission webhook refuses one host', async (test) => {
      const webhook = createTlsServer(plane.tls, async (incoming, response) => {
        const { request } = JSON.parse(Buffer.concat(await incoming.toArray()));
        const allowed = request.namespace !== 'acme' || !hostsOf(request.object).includes('n7.hook.example');
        const review = {
          apiVersion: 'admission.k8s.io/v1',
          kind: 'AdmissionReview',
          response: { uid: request.uid, allowed, status: { message: 'already defined' } },
        };
        response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(review));
      });
      const clientConfig = { url: `https://127.0.0.1:${await listening(webhook)}`, caBundle: btoa(plane.tls.cert) };
      const rules = [
        {
          apiGroups: ['networking.k8s.io'],
          apiVersions: ['v1'],
          resources: ['ingresses'],
          operations: ['CREATE', 'UPDATE'],
        },
      ];
      const webhooks = [
        { name: 'hosts.test.example', clientConfig, rules, sideEffects: 'None', admissionReviewVersions: ['v1'] },
      ];
      await plane.apply({
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'ValidatingWebhookConfiguration',
        metadata: { name: 'hosts' },
        webhooks,
      });
      await until('the webhook', () =>
        plane.api('POST', `${ingresses('acme')}?dryRun=All`, ingress('probe', ['n7.hook.example'])).then(
          () => false,
          () => true,
        ),
      );

      const hosts = names(150, 'hook.example');
      const application = await add(ingress('many', hosts, { className: 'b' }));
      const controller = await deploy(test, { routes: [{ kind: 'kong', className: 'b', discover: {} }] });
      assert.equal((await settlesOn(ingresses('acme'), controller, hosts.toSpliced(7, 1))).length, 2);
      assert.match(await eventFor(application, 'RouteRefused'), /n7\.hook\.example.*already defined/);
      assert.deepEqual(
        [await controller.metric('controller_route_hosts '), await controller.metric('controller_route_hosts_refused')],
        [149, 1],
      );
    });
  });
});
