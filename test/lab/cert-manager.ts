// Plays cert-manager's documented part, since cert-manager itself cannot run here.
import { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import acme from 'acme-client';
import { PREFIX } from '../support/challenges.ts';
import { challengeObject, challengesIn, ingress, ingresses, serviceFor, solverPod } from '../support/objects.ts';
import { inParallel, until } from '../support/processes.ts';
import { selfSigned } from '../support/tls.ts';
import { IMAGE } from './image.ts';

const CONCURRENT_CHALLENGES = 60;

/** Fills the Secret of a Certificate that the chart rendered. */
export async function fulfilCertificate(cluster, namespace, name) {
  const { spec } = await until('the Certificate', () =>
    cluster.api('GET', `/apis/cert-manager.io/v1/namespaces/${namespace}/certificates/${name}`),
  );
  const { cert, key } = await selfSigned(spec.dnsNames.map((host) => `DNS:${host}`).join());
  const stringData = { 'tls.crt': cert, 'tls.key': key, 'ca.crt': cert };
  await cluster.api('POST', `/api/v1/namespaces/${namespace}/secrets`, {
    metadata: { name: spec.secretName },
    type: 'kubernetes.io/tls',
    stringData,
  });
}

/** cert-manager's Present(): a Pod, a Service and an Ingress for one token. Returns the clean-up. */
export async function present(cluster, namespace, name, pending, { podTemplate, ingressClassName, ingressTemplate }) {
  const route = {
    className: ingressClassName,
    path: PREFIX + pending.token,
    pathType: 'Exact',
    service: name,
    port: 8089,
    ...ingressTemplate?.metadata,
  };
  const objects = [
    [`/api/v1/namespaces/${namespace}/pods`, solverPod(name, pending, IMAGE, podTemplate)],
    [`/api/v1/namespaces/${namespace}/services`, serviceFor(name, 8089)],
    [
      ingresses(namespace),
      ingress(name, [pending.domain], { ...route, labels: { 'acme.cert-manager.io/http01-solver': 'true' } }),
    ],
  ];
  for (const [path, object] of objects) await cluster.api('POST', path, object);
  return () => Promise.all(objects.map(([path]) => cluster.api('DELETE', `${path}/${name}`)));
}

/** Five good answers in a row, 2 s apart. */
async function selfCheck(cluster, { domain, token, keyAuthorization }) {
  const fiveInARow = async () => {
    for (let count = 0; count < 5; count++) {
      if (count > 0) await sleep(2000);
      if ((await cluster.visit(domain, PREFIX + token)).text !== keyAuthorization) return false;
    }
    return true;
  };
  await until(`the self check of ${domain}`, fiveInARow, { limitMs: 120_000, everyMs: 1000 });
}

/** Orders a certificate from Pebble. `solve(pending, validate)` must make the challenge answerable, then validate. */
export async function order(pebble, domains, solve) {
  Object.assign(acme.axios.defaults, { httpsAgent: new Agent({ ca: pebble.ca, keepAlive: true }), proxy: false });
  const client = new acme.Client({
    directoryUrl: pebble.directory,
    accountKey: await acme.crypto.createPrivateEcdsaKey(),
    backoffMin: 100,
    backoffMax: 2000,
    backoffAttempts: 30,
  });
  await client.createAccount({ termsOfServiceAgreed: true });
  const placed = await client.createOrder({ identifiers: domains.map((value) => ({ type: 'dns', value })) });
  const authorizations = await client.getAuthorizations(placed);
  await inParallel(domains.length, CONCURRENT_CHALLENGES, async (index) => {
    const { identifier, challenges } = authorizations[index];
    const chosen = challenges.find(({ type }) => type === 'http-01');
    const pending = {
      domain: identifier.value,
      token: chosen.token,
      keyAuthorization: await client.getChallengeKeyAuthorization(chosen),
    };
    await solve(pending, async () => client.waitForValidStatus(await client.completeChallenge(chosen)));
  });
  const [, csr] = await acme.crypto.createCsr({ altNames: [...domains] }, await acme.crypto.createPrivateEcdsaKey());
  return client.getCertificate(await client.finalizeOrder(placed, csr));
}

/** Takes each Challenge through its states, with the solver that the ClusterIssuer names. */
export async function issueAsCertManager(cluster, pebble, issuerName, namespace, domains) {
  const [solver] = (await cluster.api('GET', `/apis/cert-manager.io/v1/clusterissuers/${issuerName}`)).spec.acme
    .solvers;
  return order(pebble, domains, async (pending, validate) => {
    const object = challengeObject(pending, { solver, issuerRef: { kind: 'ClusterIssuer', name: issuerName } });
    const path = `${challengesIn(namespace)}/${object.metadata.name}`;
    const setStatus = (status) => cluster.api('PATCH', `${path}/status`, { status });
    await cluster.api('POST', challengesIn(namespace), object);
    await setStatus({ processing: true, state: 'pending' });
    const cleanUp = await present(cluster, namespace, object.metadata.name, pending, solver.http01.ingress);
    await setStatus({ presented: true });
    await selfCheck(cluster, pending);
    await validate();
    await setStatus({ state: 'valid', processing: false, presented: false });
    await cleanUp();
    await cluster.api('DELETE', path);
  });
}
