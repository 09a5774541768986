// From "Challenge created" to "answered through Traefik", beside a new Pod, Service and Ingress for each.
import { fulfilCertificate, present } from '../test/lab/cert-manager.ts';
import { clusterPeers, startCluster } from '../test/lab/cluster.ts';
import { challenges, names, PREFIX } from '../test/support/challenges.ts';
import { challengeObject, challengesIn, ingress, ingresses } from '../test/support/objects.ts';
import { inParallel, until } from '../test/support/processes.ts';
import { SolverAt } from '../test/support/solver.ts';
import { inTurns, median, table, timed } from './report.ts';

export const peers = clusterPeers;
export const boxed = true;
const PATIENT = { limitMs: 180_000, everyMs: 250 };

export async function run() {
  const cluster = await startCluster();
  await cluster.restrictedNamespace('shop');
  const issuers = [{ kind: 'ClusterIssuer', name: 'letsencrypt', domains: ['*'], namespaces: ['*'] }];
  // The discovered class is one that nothing serves, so that 5,000 hosts load the controller and not Traefik.
  const routes = [
    { kind: 'traefik', className: 'traefik' },
    { kind: 'nginx', className: 'nginx', discover: true },
  ];
  await Promise.all([
    cluster.helm.deploy('acme-solver', 'acme', { routes, certManager: { enabled: true, issuers } }, '--wait'),
    fulfilCertificate(cluster, 'acme', 'acme-solver-api'),
  ]);
  await until(
    'the route',
    async () => (await cluster.visit('a.example', `${PREFIX}x`)).headers['acme-solver'],
    PATIENT,
  );

  const answered = ({ domain, token, keyAuthorization }, everyMs) =>
    until('an answer', async () => (await cluster.visit(domain, PREFIX + token)).text === keyAuthorization, {
      ...PATIENT,
      everyMs,
    });

  /** Times from when the objects exist, and from the first call to create them. */
  async function measure(count, create, everyMs) {
    const batch = challenges(count);
    let created;
    const cleanUps = [];
    const whole = await timed(async () => {
      created = await timed(() =>
        inParallel(count, 20, async (index) => cleanUps.push(await create(batch[index], index))),
      );
      await inParallel(count, 20, (index) => answered(batch[index], everyMs));
    });
    await inParallel(count, 20, (index) => cleanUps[index]());
    await until('the pods to go', async () => (await cluster.pods('shop', '')).length === 0, PATIENT);
    await new Promise((resolve) => setTimeout(resolve, 500));
    return { whole, afterCreated: whole - created };
  }
  async function standing(pending) {
    const { metadata } = await cluster.api('POST', challengesIn('shop'), challengeObject(pending));
    return () => cluster.api('DELETE', `${challengesIn('shop')}/${metadata.name}`);
  }
  const solver = {
    ingressClassName: 'traefik',
    ingressTemplate: { metadata: { annotations: { 'traefik.ingress.kubernetes.io/router.priority': '1000001' } } },
  };
  const perPod = (pending, index) => present(cluster, 'shop', `pod-${index}`, pending, solver);

  await measure(100, standing, 1);
  const rows = [];
  for (const [count, rounds] of [
    [1, 5],
    [20, 3],
    [1000, 1],
  ]) {
    const { ours } = await inTurns({ ours: () => measure(count, standing, 1) }, count === 1000 ? 1 : 3 * rounds);
    const { pods } = await inTurns({ pods: () => measure(count, perPod, 50) }, count === 1000 ? 0 : rounds);
    const [standingMs, podMs] = [ours, pods].map((samples) => median(samples.map(({ whole }) => whole)));
    rows.push({
      'At once': count,
      'Standing, ms': standingMs,
      'Of that, after creation': median(ours.map(({ afterCreated }) => afterCreated)),
      'Pod each, ms': podMs ?? '',
      '× faster': podMs ? podMs / standingMs : '',
    });
  }
  table('From the call that creates the objects until all are answered through the proxy', rows);

  const [{ status }] = await cluster.pods('acme', 'app.kubernetes.io/component=controller');
  const controller = new SolverAt({ metrics: `http://${status.podIP}:9402` });
  const hosts = names(5000);
  await inParallel(hosts.length, 8, (index) =>
    cluster.api('POST', ingresses('shop'), ingress(`app-${index}`, [hosts[index]], { className: 'nginx' })),
  );
  const lag = await timed(() =>
    until('the routes', async () => (await controller.metric('controller_route_hosts ')) === hosts.length, PATIENT),
  );
  table('The controller, with an Ingress for each host', [
    {
      Hosts: hosts.length,
      'Routed after the last, ms': lag,
      'Resident, MiB': (await controller.metric('process_resident_memory_bytes', '')) / 2 ** 20,
    },
  ]);
}
