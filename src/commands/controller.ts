import * as v from 'valibot';
import { issuerShape } from '../cert-manager/issuers.ts';
import { pushChallenges } from '../cert-manager/loop.ts';
import { defineCommand } from '../cli/command.ts';
import { defaulted, integer, required, text } from '../cli/settings.ts';
import { version } from '../cli/version.ts';
import type { SolverClient } from '../client/client.ts';
import { clientSettings, connectSolvers } from '../client/settings.ts';
import { readParsed } from '../files/read.ts';
import { Reloader } from '../files/reload.ts';
import { parseYaml } from '../files/yaml.ts';
import type { Loop } from '../kubernetes/cache.ts';
import { KubeClient } from '../kubernetes/client.ts';
import { warnings } from '../kubernetes/events.ts';
import { kubeSettings } from '../kubernetes/settings.ts';
import { runService } from '../lifecycle/service.ts';
import { routeShape } from '../routes/config.ts';
import { keepRoutes } from '../routes/loop.ts';
import { routeIdOf } from '../routes/objects.ts';
import { parseShape, versionOne } from '../shape/shape.ts';
import { metricsListener, telemetrySettings } from '../telemetry/telemetry.ts';

const configShape = v.strictObject({
  version: versionOne,
  issuers: v.nullish(v.array(issuerShape), []),
  routes: v.pipe(
    v.nullish(v.array(routeShape), []),
    v.check(
      (routes) => new Set(routes.map(routeIdOf)).size === routes.length,
      'has two entries for one class or Gateway',
    ),
  ),
});

export default defineCommand({
  example:
    'acme-solver controller --config-file controller.yaml --solver https://acme-solver-api:8090 --api-key-file token',
  settings: {
    configFile: required('FILE', text, 'Lists the issuers to serve and the routes to keep.'),
    stallAfter: defaulted('SECONDS', integer(1, 86_400), '300', 'When to warn of a Challenge that is still pending.'),
    ...clientSettings,
    ...kubeSettings,
    ...telemetrySettings,
  },
  run: (values) =>
    runService(values.logLevel, async (telemetry, stopped, defer) => {
      const { log, metrics } = telemetry;
      const { issuers, routes } = readParsed(values.configFile, (content) =>
        parseShape(configShape, parseYaml(content), 'invalid_file'),
      );
      const kube = new KubeClient(values);
      const stop = new AbortController();
      const cluster = { log, metrics, kube, signal: stop.signal };
      defer(() => kube.close());

      const reloader = new Reloader(telemetry);
      const solvers = (issuers.length > 0 ? values.solver : []).map((solver) => {
        const connect = (): SolverClient => connectSolvers({ ...values, solver: [solver] });
        // The client is made anew when the solver's CA changes.
        if (values.caFile) return reloader.follow('ca', [values.caFile], connect);
        const client = connect();
        return () => client;
      });
      defer(() => Promise.all(solvers.map((solver) => solver().close())));
      defer(async () => stop.abort());

      const warn = warnings(cluster);
      const loops: Loop[] = [];
      if (issuers.length > 0)
        loops.push(pushChallenges(cluster, { issuers, solvers, stallAfterMs: values.stallAfter * 1000, warn }));
      if (routes.length > 0) loops.push(keepRoutes(cluster, routes, warn));
      const caches = loops.flatMap((loop) => loop.caches);
      const isFollowing = (): number => Number(caches.every((cache) => cache.synced && !cache.failingSince));
      metrics.reading('controller_watches_up', '1 while the controller follows all that it watches.', isFollowing);

      const operations = metricsListener(metrics, () => caches.every((cache) => cache.synced));
      defer(() => operations.close(0));
      await operations.listen(values.metricsListen, '--metrics-listen');
      log.info({ version, issuers: issuers.length, routes: routes.length }, 'controller started');
      log.info({ signal: await stopped }, 'stopping');
    }),
});
