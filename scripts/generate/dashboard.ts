const SELECTED = 'job=~"$job"';
const metric = (name: string, labels = ''): string => `acme_solver_${name}{${SELECTED}${labels}}`;
const rateBy = (labels: string, series: string): string => `sum by (${labels}) (rate(${series}[$__rate_interval]))`;
const pushLatency = (quantile: number): string =>
  `histogram_quantile(${quantile}, ${rateBy('le', metric('api_request_duration_seconds_bucket', ',operation="push"'))})`;

/** Title, unit, and each query by its legend. */
const panels: [string, string, Record<string, string>][] = [
  ['Answers', 'reqps', { '{{reason}}': rateBy('reason', metric('answers_total')) }],
  ['Pushes', 'reqps', { '{{outcome}}': rateBy('outcome', metric('api_requests_total', ',operation="push"')) }],
  ['Push latency', 's', { p50: pushLatency(0.5), p99: pushLatency(0.99) }],
  ['Pending challenges', 'short', { pending: `max(${metric('challenges_pending')})` }],
  ['Store in use', 'percentunit', { used: `max(${metric('challenges_pending')} / ${metric('challenges_limit')})` }],
  [
    'Expired without removal, per hour',
    'short',
    { expired: `max(increase(${metric('challenges_expired_total')}[1h]))` },
  ],
  ['Store up', 'bool', { '{{instance}}': metric('store_up') }],
  [
    'Stalled cert-manager Challenges',
    'short',
    { '{{reason}}': `max by (reason) (${metric('controller_challenges_stalled')})` },
  ],
  [
    'Shed under load',
    'ops',
    {
      connections: rateBy('job', metric('connections_shed_total')),
      'log lines': rateBy('job', metric('log_lines_dropped_total')),
    },
  ],
  [
    'Memory',
    'bytes',
    { '{{instance}}': `process_resident_memory_bytes{${SELECTED}} and on (job, instance) ${metric('build_info')}` },
  ],
];

const datasource = { type: 'prometheus', uid: '$datasource' };
const jobs = {
  name: 'job',
  type: 'query',
  datasource,
  query: 'label_values(acme_solver_build_info, job)',
  refresh: 2,
  multi: true,
  includeAll: true,
};

export const dashboard = `${JSON.stringify(
  {
    uid: 'acme-solver',
    title: 'acme-solver',
    schemaVersion: 39,
    time: { from: 'now-6h', to: 'now' },
    templating: {
      list: [
        { name: 'datasource', type: 'datasource', query: 'prometheus' },
        { ...jobs, current: { text: 'All', value: '$__all' } },
      ],
    },
    panels: panels.map(([title, unit, queries], index) => ({
      id: index + 1,
      type: 'timeseries',
      title,
      datasource,
      gridPos: { w: 12, h: 8, x: (index % 2) * 12, y: Math.floor(index / 2) * 8 },
      fieldConfig: { defaults: { unit, min: 0 } },
      targets: Object.entries(queries).map(([legendFormat, expr], number) => ({
        refId: 'AB'[number],
        expr,
        legendFormat,
      })),
    })),
  },
  null,
  2,
)}\n`;
