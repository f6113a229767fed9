#!/bin/bash
# How version1.tar.xz was made: with the rocprof-py and mpiexec of the first release on the PATH. It is never
# made again; a later version of a format gets an archive of its own.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
mkdir /tmp/sample
trap 'rm -r /tmp/sample' EXIT
cp "$here"/inputs/*.* /tmp/sample
cd /tmp/sample
mpiexec -launcher fork -hosts 127.0.0.1 -iface lo -n 2 rocprof-py --device device.toml -i counters.txt --hotspots \
  --hip-trace --roctx-trace --mpi-trace --pftrace --host-time none -d 'raw/rank%rank%' -o 'ranks/rank%rank%.csv' app.py
rocprof-py convert ranks -o job.parquet
mkdir json
rocprof-py summary ranks --json >json/analysis.json
rocprof-py info --json >json/info.json
rocprof-py plan SQ_WAVES FetchSize WriteSize --json >json/plan.json
cat >halt.py <<'END'
from rocprof_py import hip
hip.RawKernel('extern "C" __global__ void idle() {}', "idle")((2,), (64,), ())
hip.synchronize()
END
rocprof-py waves --break idle --wave 1 --json halt.py >json/waves.json
tar --owner=0 --group=0 --numeric-owner --sort=name -cJf "$here/version1.tar.xz" ranks raw job.parquet json
