# shellcheck shell=bash
# Sourced by the other scripts: the cache folder, and installing from conda-forge into it.

cache=${CORRFLOW_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/corrflow}
mkdir -p "$cache"
cache=$(cd "$cache" && pwd)

have() { command -v "$1" >/dev/null; }

say() { printf '%s\n' "$@" >&2; }

fail() {
    say "$@"
    exit 1
}

# Prints the name of a conda tool, or fails if there is none.
conda_tool() {
    local tool
    for tool in micromamba mamba conda; do
        if have "$tool"; then
            echo "$tool"
            return
        fi
    done
    return 1
}

# conda_install NAME PACKAGE... installs the packages in $cache/NAME, unless that has been done.
conda_install() {
    local prefix=${cache:?}/${1:?} tool
    shift
    [[ ! -e $prefix/.complete ]] || return 0
    tool=$(conda_tool) || return
    say "Installing $* from conda-forge in $prefix"
    # A conda prefix cannot be built aside and renamed, so a mark tells a whole one from an interrupted one.
    rm -rf "$prefix"
    "$tool" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return
    touch "$prefix/.complete"
}
