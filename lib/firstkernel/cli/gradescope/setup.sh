#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the autograder's image.
set -euo pipefail
umask 022
# Students' code runs as nobody, so Python must not come from root's home.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export UV_PYTHON_INSTALL_DIR=/opt/firstkernel/python UV_NO_CACHE=1 DEBIAN_FRONTEND=noninteractive

apt-get update
apt-get install -y python3-venv
# Ubuntu 22.04 has Python 3.10. uv downloads a newer one if the image has none.
/usr/bin/python3 -m venv /opt/firstkernel/uv
/opt/firstkernel/uv/bin/pip install uv
/opt/firstkernel/uv/bin/uv venv --python '>=3.11,<3.14' /opt/firstkernel/env

python=/opt/firstkernel/env/bin/python
/opt/firstkernel/uv/bin/uv pip install --python "$python" --compile-bytecode \
    --requirement /autograder/source/requirements.txt
package="$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/firstkernel"
cp -r /autograder/source/lib/firstkernel "$package"
"$python" -m compileall -q "$package"
chmod -R a+rX,go-w /opt/firstkernel

# Fail now, and not at the first submission, if nobody can't run it.
runuser -u nobody -- "$python" -I -c 'import firstkernel.grading.runner'
