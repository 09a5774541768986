// The chart's values, declared once. values.yaml, values.schema.json and the reference are made from this.
import { stringify } from 'yaml';

interface Value {
  about: string;
  schema: object;
  /** Undefined leaves it unset. */
  fallback?: unknown;
}
type Tree = { [name: string]: Value | Tree };

const value = (schema: object, fallback: unknown, about: string): Value => ({ schema, fallback, about });
const isValue = (node: Value | Tree): node is Value => typeof node.about === 'string';

const text = { type: 'string' };
const flag = { type: 'boolean' };
const anyMap = { type: ['object', 'null'] };
const matching = (pattern: string): object => ({ type: 'string', pattern });
const listOf = (items: object, minItems = 0): object => ({
  type: minItems ? 'array' : ['array', 'null'],
  items,
  ...(minItems && { minItems }),
});
const shape = (properties: object, required: string[] = [], type: string | string[] = 'object'): object => ({
  type,
  additionalProperties: false,
  properties,
  ...(required.length > 0 && { required }),
});
const maybeShape = (properties: object): object => shape(properties, [], ['object', 'null']);
const scalars = { ...anyMap, additionalProperties: { type: ['string', 'number', 'boolean', 'null'] } };
const count = (minimum: number): object => ({ type: ['integer', 'string', 'null'], minimum, pattern: '^[0-9]+$' });
const budget = { type: ['integer', 'string', 'null'], minimum: 0, pattern: '^[0-9]+%?$' };
const name = matching('^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$');
const nameOrEmpty = matching('^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?$');
const domains = listOf(matching('^(\\*|(\\*\\.)?[^*/\\s]+)$'), 1);
const namespaces = listOf(matching('^(\\*|[a-z0-9-]+)$'), 1);
const secretKey = { ...shape({ name, key: text }, ['name'], ['object', 'null']) };
const parentRefs = listOf(
  shape({ group: text, kind: text, name, namespace: name, sectionName: name, port: { type: 'integer' } }, ['name']),
);
const peers = listOf(shape({ podSelector: anyMap, namespaceSelector: anyMap, ipBlock: anyMap }));

const POD_FIELDS =
  `activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
  hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os
  overhead preemptionPolicy priority priorityClassName readinessGates resourceClaims resources restartPolicy runtimeClassName
  schedulerName schedulingGates securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
  terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes workloadRef`.split(/\s+/);

const scheduling = {
  nodeSelector: scalars,
  tolerations: listOf(
    shape({ key: text, operator: text, value: text, effect: text, tolerationSeconds: { type: ['integer', 'null'] } }),
  ),
  affinity: maybeShape({ nodeAffinity: anyMap, podAffinity: anyMap, podAntiAffinity: anyMap }),
  resources: maybeShape({ requests: scalars, limits: scalars, claims: listOf(anyMap) }),
  podTemplate: maybeShape({
    metadata: maybeShape({
      labels: scalars,
      annotations: scalars,
      name: text,
      generateName: text,
      namespace: text,
      creationTimestamp: {},
    }),
    spec: maybeShape(Object.fromEntries(POD_FIELDS.map((field) => [field, {}]))),
  }),
};

const client = {
  ...shape(
    {
      name: { type: 'string', minLength: 1, maxLength: 100 },
      keySha256: listOf(matching('^[0-9a-fA-F]{64}$'), 1),
      serviceAccount: matching('^[a-z0-9-]+/[a-z0-9.-]+$'),
      domains,
    },
    ['name', 'domains'],
  ),
  anyOf: [{ required: ['keySha256'] }, { required: ['serviceAccount'] }],
};
const route = shape(
  {
    kind: { enum: ['nginx', 'kong', 'traefik', 'gateway'] },
    className: nameOrEmpty,
    parentRefs,
    annotations: scalars,
    hosts: listOf({
      ...matching('^\\s*(\\*\\.)?([A-Za-z0-9-]+\\.)*[A-Za-z0-9-]*[A-Za-z][A-Za-z0-9-]*\\.?\\s*$'),
      maxLength: 256,
    }),
    discover: shape({ namespaces, labels: scalars }, [], ['object', 'boolean', 'null']),
  },
  ['kind'],
);
const issuer = {
  ...shape(
    {
      kind: { enum: ['ClusterIssuer', 'Issuer'] },
      name,
      namespace: name,
      domains,
      namespaces,
      thumbprint: matching('^[A-Za-z0-9_-]{43}$'),
    },
    ['kind', 'name', 'domains', 'namespaces'],
  ),
  oneOf: [
    { properties: { kind: { const: 'ClusterIssuer' } }, not: { required: ['namespace'] } },
    { properties: { kind: { const: 'Issuer' } }, required: ['namespace'] },
  ],
};

const values: Tree = {
  image: {
    repository: value(text, '', 'The image, without a tag. Required.'),
    tag: value({ type: ['string', 'number', 'null'] }, '', "Empty means the chart's appVersion."),
    digest: value(matching('^(sha256:[0-9a-f]{64})?$'), '', 'Pins the image: `sha256:…`.'),
    pullPolicy: value({ enum: ['Always', 'IfNotPresent', 'Never'] }, 'IfNotPresent', 'Always, IfNotPresent or Never.'),
  },
  imagePullSecrets: value(
    listOf(shape({ name }, ['name'], ['object', 'string'])),
    [],
    'Secret names, or `{name}` entries.',
  ),
  fullnameOverride: value(nameOrEmpty, '', 'Replaces the start of every object name.'),
  replicaCount: value(count(0), 2, 'Solver replicas. null leaves the count to an autoscaler.'),
  store: {
    type: value(
      { enum: ['kubernetes', 'redis', 'file', 'memory'] },
      'kubernetes',
      'kubernetes or redis; with one replica, also file or memory.',
    ),
    maxChallenges: value(
      count(1),
      undefined,
      'Unset means 10,000 on kubernetes and 100,000 on the others. Raise the memory limit with it.',
    ),
    redis: {
      url: value(
        matching('^(rediss?://([^:@/]+@)?[^@]+)?$'),
        '',
        '`redis://[USER@]HOST[:PORT][/DB]` or `rediss://…`, with no password.',
      ),
      prefix: value(
        text,
        '',
        "Starts the key names. Releases with one prefix share challenges. Empty means the release's full name.",
      ),
      passwordSecret: value(secretKey, undefined, '`{name, key}` of the password. The key defaults to `password`.'),
      caSecret: value(secretKey, undefined, '`{name, key}` of the CA for rediss. The key defaults to `ca.crt`.'),
    },
  },
  nodeSelector: value(scheduling.nodeSelector, {}, 'For every pod. It adds to the Linux pin.'),
  tolerations: value(scheduling.tolerations, [], 'For every pod.'),
  affinity: value(scheduling.affinity, {}, 'For every pod.'),
  resources: value(
    scheduling.resources,
    {},
    'For every container. CPU that is not named requests 25m; memory requests 128Mi and is limited to 384Mi.',
  ),
  podTemplate: value(scheduling.podTemplate, {}, "Merged into the pods. The solver's container is `acmesolver`."),
  podDisruptionBudget: {
    enabled: value(flag, true, 'A budget for the solver.'),
    minAvailable: value(budget, undefined, 'A number or a percentage.'),
    maxUnavailable: value(budget, undefined, 'A number or a percentage. With neither set, it is 1.'),
  },
  service: {
    type: value(
      { enum: ['ClusterIP', 'NodePort', 'LoadBalancer'] },
      'ClusterIP',
      'Of the public Service, which carries challenges alone.',
    ),
    annotations: value(scalars, {}, "For example, to point a load balancer's probe at /healthz."),
  },
  api: {
    clients: value(
      listOf(client),
      [],
      'Access file entries: `{name, keySha256 or serviceAccount, domains}`. With none, the API stays on loopback.',
    ),
    tls: {
      mode: value(
        { enum: ['', 'secret', 'selfSigned', 'none'] },
        '',
        'secret, selfSigned (needs cert-manager) or none. Empty means secret if secretName is set, else selfSigned.',
      ),
      secretName: value(nameOrEmpty, '', 'Your TLS Secret, valid for `NAME-api.NAMESPACE.svc`.'),
      caKey: value(
        { type: 'string', minLength: 1 },
        'ca.crt',
        'The key in that Secret that the controller and the test trust.',
      ),
      extraDnsNames: value(listOf(text), [], 'More names for the selfSigned certificate.'),
    },
  },
  routes: value(
    listOf(route),
    [],
    '`{kind, className or parentRefs, annotations, hosts or discover}`. Hosts are ASCII names; `discover` is true or `{namespaces, labels}`.',
  ),
  certManager: {
    enabled: value(flag, false, 'Runs the controller, and opens the API to it.'),
    issuers: value(
      listOf(issuer),
      [],
      'Whose Challenges to answer: `{kind, name, namespace (Issuer only), domains, namespaces, thumbprint}`.',
    ),
    clusterIssuer: {
      enabled: value(flag, false, 'Renders a ClusterIssuer.'),
      name: value(name, 'letsencrypt', 'Its name.'),
      server: value(matching('^https://'), 'https://acme-v02.api.letsencrypt.org/directory', 'The ACME directory.'),
      email: value(text, '', "The account's contact."),
      privateKeySecretName: value(
        nameOrEmpty,
        '',
        'Where cert-manager keeps the account key. Empty means `NAME-account`.',
      ),
      mode: value(
        { enum: ['standing', 'pod'] },
        'standing',
        'standing: this release answers. pod: cert-manager starts a pod per challenge.',
      ),
      className: value(nameOrEmpty, '', "In pod mode, the class of cert-manager's Ingresses."),
      parentRefs: value(
        parentRefs,
        [],
        "In pod mode, in place of className: the Gateways of cert-manager's HTTPRoutes.",
      ),
      waitInsteadOfSelfCheck: value(
        matching('^([0-9.]+(ms|s|m|h))*$'),
        '',
        'A delay such as `5s` that replaces the self check. Needs cert-manager 1.21.',
      ),
    },
  },
  controller: {
    replicaCount: value({ ...count(0), type: ['integer', 'string'] }, 1, 'Several can run at once.'),
    nodeSelector: value(scheduling.nodeSelector, {}, 'If set, replaces the top-level value for the controller.'),
    tolerations: value(scheduling.tolerations, [], 'Likewise.'),
    affinity: value(scheduling.affinity, {}, 'Likewise.'),
    resources: value(scheduling.resources, {}, 'Likewise.'),
    podTemplate: value(scheduling.podTemplate, {}, 'Merged after the top-level one. Its container is `controller`.'),
  },
  metrics: {
    serviceMonitor: {
      enabled: value(flag, false, 'A ServiceMonitor, in place of the prometheus.io annotations.'),
      labels: value(scalars, {}, 'What your Prometheus selects it by.'),
    },
    prometheusRule: {
      enabled: value(flag, false, 'The alert rules.'),
      labels: value(scalars, {}, 'What your Prometheus selects them by.'),
    },
    dashboard: {
      enabled: value(flag, false, 'The Grafana dashboard, as a ConfigMap.'),
      labels: value(scalars, {}, 'Empty means `grafana_dashboard: "1"`.'),
    },
  },
  networkPolicy: {
    enabled: value(flag, false, 'Allows what the pods need, and nothing else.'),
    apiFrom: value(peers, [], "Who may reach the push API, besides this release's pods. Empty means anyone."),
    metricsFrom: value(peers, [], 'Who may scrape. Empty means anyone.'),
    kubeApiPorts: value(listOf({ type: 'integer' }, 1), [443, 6443], "The Kubernetes API server's ports."),
    extraEgress: value(listOf({ type: 'object' }), [], "More egress rules, such as to another cluster's solver."),
  },
  helmTest: {
    push: value(
      flag,
      true,
      'Where the API is open, `helm test` pushes too. It signs in as a ServiceAccount, which needs a ClusterRole.',
    ),
  },
};

function schemaOf(tree: Tree): Record<string, object> {
  const entries = Object.entries(tree).map(([key, node]) => [
    key,
    isValue(node) ? { description: node.about, ...node.schema } : shape(schemaOf(node)),
  ]);
  return Object.fromEntries(entries);
}

function yamlOf(tree: Tree, indent: string): string[] {
  return Object.entries(tree).map(([key, node]) => {
    if (!isValue(node)) return [`${indent}${key}:`, ...yamlOf(node, `${indent}  `)].join('\n');
    const setting =
      node.fallback === undefined
        ? `# ${key}:`
        : `${key}: ${stringify(node.fallback, { collectionStyle: 'flow', flowCollectionPadding: false }).trim()}`;
    return `${indent}# ${node.about}\n${indent}${setting}`;
  });
}

function rowsOf(tree: Tree, prefix: string): string[] {
  return Object.entries(tree).flatMap(([key, node]) => {
    if (!isValue(node)) return rowsOf(node, `${prefix}${key}.`);
    return `| \`${prefix}${key}\` | ${node.fallback === undefined ? '' : `\`${JSON.stringify(node.fallback)}\``} | ${node.about} |`;
  });
}

const fromParents = { global: anyMap, enabled: { type: ['boolean', 'null'] } };

export const valuesSchema = `${JSON.stringify({ $schema: 'http://json-schema.org/draft-07/schema#', ...shape({ ...schemaOf(values), ...fromParents }) }, null, 2)}\n`;
export const valuesYaml = `# Generated by "npm run generate" from scripts/generate/chart-values.ts.\n\n${yamlOf(values, '').join('\n\n')}\n`;
export const valuesReference = ['| Value | Default | Meaning |', '|---|---|---|', ...rowsOf(values, '')].join('\n');
