// deploy/, from the chart. A Kustomize component is the difference between the default render and one with its values.
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { render } from '../../test/support/helm.ts';

interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels?: Record<string, string> };
}
type Fields = Record<string, unknown>;

const HEADER = '# Generated from the chart by "npm run generate".\n';
const image = { repository: 'registry.example/acme-solver', tag: '' };
const hosts = ['shop.example'];
const issuers = [
  { kind: 'ClusterIssuer', name: 'letsencrypt', domains: ['shop.example', '*.shop.example'], namespaces: ['*'] },
];
const on = { enabled: true };

const components: Record<string, object> = {
  'cert-manager': { certManager: { enabled: true, issuers } },
  monitoring: { metrics: { serviceMonitor: on, prometheusRule: on, dashboard: on } },
  'network-policy': { networkPolicy: on },
  'route-kong': { routes: [{ kind: 'kong', className: 'kong', hosts }] },
  'route-nginx': { routes: [{ kind: 'nginx', className: 'nginx', hosts }] },
  'route-traefik': { routes: [{ kind: 'traefik', className: 'traefik' }] },
};

async function manifestsOf(values: object): Promise<Manifest[]> {
  const manifests: Manifest[] = await render(
    { image, helmTest: { push: false }, ...values },
    { namespace: 'acme-solver', flags: ['--skip-tests'] },
  );
  for (const { metadata } of manifests) {
    delete metadata.labels?.['helm.sh/chart'];
    delete metadata.labels?.['app.kubernetes.io/managed-by'];
  }
  return manifests;
}

const yamlOf = (...documents: object[]): string =>
  HEADER +
  documents
    .map((document) => stringify(document, { lineWidth: 0, aliasDuplicateObjects: false, version: '1.1' }))
    .join('---\n');

/** RFC 6902 operations that turn `from` into `to`. */
function operations(from: unknown, to: unknown, path: string): object[] {
  if (isDeepStrictEqual(from, to)) return [];
  if (to === undefined) return [{ op: 'remove', path }];
  if (from === undefined) return [{ op: 'add', path, value: to }];
  if (typeof from !== 'object' || (Array.isArray(from) && from.length !== (to as unknown[]).length))
    return [{ op: 'replace', path, value: to }];
  return Object.keys({ ...from, ...(to as Fields) }).flatMap((key) =>
    operations((from as Fields)[key], (to as Fields)[key], `${path}/${key.replaceAll('/', '~1')}`),
  );
}

export async function deployFiles(): Promise<Record<string, string>> {
  const base = await manifestsOf({});
  const files: Record<string, string> = {
    'deploy/base/acme-solver.yaml': yamlOf(...base),
    'deploy/base/kustomization.yaml': yamlOf({
      apiVersion: 'kustomize.config.k8s.io/v1beta1',
      kind: 'Kustomization',
      resources: ['acme-solver.yaml'],
    }),
    'deploy/with-cert-manager.yaml': yamlOf(...(await manifestsOf(components['cert-manager'] ?? {}))),
  };
  for (const [component, values] of Object.entries(components)) {
    const added: Manifest[] = [];
    const patches: object[] = [];
    for (const manifest of await manifestsOf(values)) {
      const {
        kind,
        metadata: { name },
      } = manifest;
      const original = base.find((each) => each.kind === kind && each.metadata.name === name);
      if (!original) added.push(manifest);
      else if (!isDeepStrictEqual(original, manifest)) {
        patches.push({
          target: { kind, name },
          patch: stringify(operations(original, manifest, ''), { lineWidth: 0, version: '1.1' }),
        });
      }
    }
    const kustomization = {
      apiVersion: 'kustomize.config.k8s.io/v1alpha1',
      kind: 'Component',
      resources: ['resources.yaml'],
    };
    files[`deploy/components/${component}/resources.yaml`] = yamlOf(...added);
    files[`deploy/components/${component}/kustomization.yaml`] = yamlOf({
      ...kustomization,
      ...(patches.length > 0 && { patches }),
    });
  }
  return files;
}
