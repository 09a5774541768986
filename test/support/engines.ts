// The engines that replicas share, behind one face, so that one suite covers them all.
import { kubeProxy, startControlPlane } from './control-plane.ts';
import { helm4, render } from './helm.ts';
import { debian, kubernetes } from './peers.ts';
import { tempFile } from './processes.ts';
import { redisPeer, redisProxy, startRedis } from './redis.ts';

let stores = 0;

export const redisEngine = {
  name: 'redis',
  peers: [redisPeer],
  async start(server) {
    const redis = await startRedis([], server);
    return {
      redis,
      signal: (name) => redis.process.signal(name),
      stop: () => redis.process.stop(),
      restart: () => redis.start(),
      proxy: () => redisProxy(redis),
      /** An empty store. `flags(proxy)` are a replica's. */
      async newStore() {
        const prefix = `store${++stores}`;
        return { prefix, flags: (proxy) => ['--store', (proxy ?? redis).url, '--store-prefix', prefix] };
      },
    };
  },
};

export const kubernetesEngine = {
  name: 'kubernetes',
  peers: [kubernetes, helm4, debian('openssl')],
  async start() {
    const plane = await startControlPlane();
    await plane.api('POST', '/api/v1/namespaces', { metadata: { name: 'acme' } });
    return {
      plane,
      signal: (name) => plane.process.signal(name),
      stop: () => plane.stop(),
      restart: () => plane.start(),
      proxy: () => kubeProxy(plane),
      /** Replicas run with the chart's own ServiceAccount and roles, and no more. */
      async newStore(values) {
        const prefix = `acme-solver-${++stores}`;
        const objects = await render(values, { release: prefix });
        await plane.apply(...objects.filter(({ kind }) => /Role|ServiceAccount/.test(kind)));
        const tokenFile = tempFile(await plane.tokenFor('acme', prefix));
        const kubeFlags = (proxy) => [
          '--kube-url',
          (proxy ?? plane).url,
          '--kube-ca-file',
          plane.tls.certFile,
          '--kube-token-file',
          tokenFile,
          '--namespace',
          'acme',
        ];
        return {
          prefix,
          tokenFile,
          kubeFlags,
          flags: (proxy) => ['--store', 'kubernetes', '--store-prefix', prefix, ...kubeFlags(proxy)],
        };
      },
    };
  },
};
