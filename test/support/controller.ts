import { freePort, program, tempFile } from './processes.ts';
import { Service } from './solver.ts';

export async function startController(config, flags, waitFor) {
  const metrics = `127.0.0.1:${await freePort()}`;
  const configFile = tempFile(JSON.stringify({ version: 1, ...config }));
  const command = [
    process.execPath,
    program,
    'controller',
    '--config-file',
    configFile,
    '--metrics-listen',
    metrics,
    ...flags,
  ];
  return Object.assign(new Service({ metrics: `http://${metrics}` }), { command }).start({ waitFor });
}
