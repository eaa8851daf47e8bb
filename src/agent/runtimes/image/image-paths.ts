// Paths in an unpacked image, for the shell that prepares its sandbox. That shell still has the node's root directory, so
// the kernel would follow one of the image's links, such as /etc/passwd -> /nix/store/..., among the node's files.
import { quote } from "../../launch/launch-script.ts";
import type { Programs } from "./sandbox-tools.ts";

/** The shell has the image open as descriptor 5. */
export const IMAGE_ROOT = "/proc/self/fd/5";
const MOST_LINKS = 40;

/**
 * Defines two bash functions.
 *
 * `__heddle_resolve PATH` sets `__heddle_path` to where that leads within the image. It need not exist, and has none of
 * the image's links left in it. The function fails on a loop of links.
 *
 * `__heddle_mount OPTION... TARGET` adds an option for bubblewrap to `__heddle_options`, with its target resolved, since
 * older versions follow links as that shell would. Beneath that target, the image's links then no longer count.
 */
export function pathFunctions({ readlink }: Programs): string {
  return `declare -A __heddle_covered
__heddle_mount() {
  __heddle_resolve "\${!#}" && [[ $__heddle_path ]] || __heddle_path=\${!#}
  __heddle_covered["$__heddle_path/"]=1
  __heddle_options+=("\${@:1:$#-1}" "$__heddle_path")
}
__heddle_resolve() {
  local rest=$1/ part link links=0
  __heddle_path=
  while [[ $rest ]]; do
    [[ \${__heddle_covered["$__heddle_path/"]} ]] && { __heddle_path+=/\${rest%/}; return; }
    part=\${rest%%/*} rest=\${rest#*/}
    if [[ $part == .. ]]; then __heddle_path=\${__heddle_path%/*}
    elif [[ ! $part || $part == . ]]; then continue
    elif [[ ! -L ${IMAGE_ROOT}$__heddle_path/$part ]]; then __heddle_path+=/$part
    else
      ((++links <= ${MOST_LINKS})) && link=$(${quote(readlink)} -- "${IMAGE_ROOT}$__heddle_path/$part") || return
      [[ $link == /* ]] && __heddle_path=
      rest=$link/$rest
    fi
  done
}`;
}
