#!/bin/sh
# Install the last commit in each way that users do, outside the checkout, and run the README's example.
# Then run the tests on the oldest dependencies declared. PYTHON and CC choose the interpreter and the compiler.
set -eu
. "$(dirname "$0")/environment.sh"

root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sed -n '/^```python/,/^```$/{/^```/d;p}' README.md >"$work/example.py"

new_environment "$work/tools" build auditwheel patchelf
"$work/tools/bin/python" -m build --outdir "$work/dist" >/dev/null  # the sdist, and a wheel built from it
PATH="$work/tools/bin:$PATH" auditwheel repair --wheel-dir "$work/wheel" "$work"/dist/*.whl

cd "$work"
for source in wheel/*.whl dist/*.tar.gz "git+file://$root"; do
    new_environment user "$source" -Csetup-args=-Dbuilds=baseline  # one build is enough to show that the files are there
    user/bin/python example.py
    echo "ok: $source"
done

cd "$root"
oldest=$(sed -n 's/^dependencies = //p' pyproject.toml | tr -d '[]",' | sed 's/>=/==/g')
new_environment "$work/oldest" --group test "$work"/wheel/*.whl $oldest
"$work/oldest/bin/pytest" -n 2
