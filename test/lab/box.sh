#!/bin/bash
# usage: box.sh COMMAND...
# Runs a command in its own network, mount, pid and cgroup namespaces. There is no route out, the machine's sysctls
# are read-only (a kubelet would write them), and everything inside ends with the command. Needs cgroup v1.
set -eu
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)

if [ -z "${ACME_SOLVER_LAB_BOX:-}" ]; then
  groups=()
  trap 'sleep 0.5; find "${groups[@]}" -depth -type d -delete 2>/dev/null || true' EXIT
  for name in "${controllers[@]}"; do
    # Below the caller's own group, so that the caller's limits still hold.
    parent=/sys/fs/cgroup/$name$(grep -E "[:=]$name:" /proc/self/cgroup | cut -d: -f3)
    group=$parent/acme-solver-box-$$
    mkdir "$group"
    groups+=("$group")
    if [ "$name" = cpuset ]; then cp "$parent"/cpuset.{cpus,mems} "$group"; fi
  done
  (
    for group in "${groups[@]}"; do echo $BASHPID >"$group/cgroup.procs"; done
    ACME_SOLVER_LAB_BOX=1 exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc "$0" "$@"
  )
  exit
fi

hostname box
ip link set lo up
mount -t sysfs sysfs /sys
mount -o remount,bind,ro /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for name in "${controllers[@]}"; do
  mount --mkdir -t cgroup -o "${name/systemd/none,name=systemd}" cgroup "/sys/fs/cgroup/$name"
done
for path in /proc/sys /proc/sys/net; do mount --bind $path $path; done
mount -o remount,bind,ro /proc/sys
# dpkg's records stay in view: they are how tests know that their peers are installed.
mount -t tmpfs tmpfs /run
mount --mkdir --bind /var/lib/dpkg /run/dpkg
for path in /dev/shm /var/lib /var/log /var/tmp /var/cache; do mount -t tmpfs tmpfs $path; done
mount --mkdir --bind /run/dpkg /var/lib/dpkg
mount --make-rshared /
# Not exec: as pid 1, this shell reaps the orphans that container runtimes leave.
"$@"
