// Installs the real programs that tests and benchmarks run against, on first use.
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** Where downloads and other slow preparations are kept between runs. */
export const lab = process.env.ACME_SOLVER_LAB ?? join(homedir(), '.cache', 'acme-solver-lab');
process.env.ACME_SOLVER_LAB = lab;
process.env.PATH += ':/usr/sbin:/sbin';

/** Runs a shell script while no other test process is installing anything. */
export function exclusively(script, ...args) {
  mkdirSync(lab, { recursive: true });
  execFileSync('flock', [join(lab, 'install.lock'), 'bash', '-euc', script, 'install', ...args], { stdio: 'pipe' });
}

// policy-rc.d keeps Debian from starting nginx, Redis and the rest as system services.
const aptInstall = `
  if [ ! -e /usr/sbin/policy-rc.d ]; then
    trap 'rm /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"`;

/** A peer made of Debian packages. */
export function debian(...packages) {
  const installed = (name) =>
    spawnSync('dpkg-query', ['--status', name], { encoding: 'utf8' }).stdout?.includes('install ok installed');
  return {
    name: packages.join(', '),
    install() {
      if (packages.every(installed)) return;
      root.install();
      exclusively(aptInstall, ...packages);
    },
  };
}

/** A peer made of conda-forge packages. Its programs are in `bin`, which is not put on the PATH. */
export function conda(...specs) {
  const prefix = join(lab, 'conda', createHash('sha256').update(specs.join()).digest('hex').slice(0, 12));
  const create = `p=$1; shift; [ -e "$p/complete" ] || { rm -rf "$p"; micromamba create -qy -p "$p" -c conda-forge "$@"; touch "$p/complete"; }`;
  return {
    name: specs.join(', '),
    prefix,
    bin: join(prefix, 'bin'),
    install() {
      if (!existsSync(join(prefix, 'complete'))) exclusively(create, prefix, ...specs);
    },
  };
}

export const root = {
  name: 'root on Linux',
  install() {
    if (process.platform !== 'linux' || process.getuid() !== 0) throw new Error('this is not root on Linux');
  },
};

export const node24 = conda('nodejs=24.16.0');
export const kubernetes = conda('kubernetes-server=1.34.3', 'kubernetes-client=1.34', 'etcd=3.4.16');

/**
 * Suite options: `describe('…', needs(debian('nginx')), …)`. A peer is anything with a `name` and an `install()`.
 * One that cannot be installed skips the suite by name, or fails it when CI=true.
 */
export function needs(...peers) {
  for (const peer of peers) {
    try {
      peer.install();
    } catch (error) {
      const reason = `needs ${peer.name}: ${String(error.stderr || error.message)
        .trim()
        .split('\n')
        .at(-1)}`;
      if (process.env.CI === 'true') throw new Error(reason, { cause: error });
      return { skip: reason };
    }
  }
  return {};
}
