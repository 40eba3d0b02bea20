# Sourced by the other scripts.

cd "$(dirname "$0")/.."

# new_environment DIRECTORY [ARGUMENTS FOR PIP...]
new_environment() {
    directory=$1
    shift
    "${PYTHON:-python3}" -m venv --clear "$directory"
    "$directory/bin/python" -m pip install --quiet "$@"
}
