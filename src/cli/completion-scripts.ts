// Each script has the same two steps. It walks the words that are typed, to find the command and whether a flag awaits
// its value. That gives a position, such as `heddle token create:--role`, which it looks up in a table of candidates.
// Where there are none, the shell completes file names.
import type { Command } from "commander";

export const SHELLS = ["bash", "zsh", "fish"] as const;

interface Grammar {
  /** As in `heddle token create`. */
  commands: string[];
  /** As in `heddle run --queue`. */
  flagsWithValues: string[];
  /** By position: a command and a colon, then nothing for an argument, `-` for a flag, or the flag that awaits a value. */
  candidates: Map<string, readonly string[]>;
}

function grammarOf(program: Command): Grammar {
  const grammar: Grammar = { commands: [], flagsWithValues: [], candidates: new Map() };
  const offer = (position: string, words: readonly string[] = []): void => {
    if (words.length > 0) grammar.candidates.set(position, words);
  };
  const visit = (command: Command, path: string): void => {
    const help = command.createHelp();
    const children = help.visibleCommands(command).filter((child) => command.commands.includes(child));
    const choices = command.registeredArguments[0]?.argChoices ?? [];
    offer(`${path}:`, [...children.map((child) => child.name()), ...choices]);
    offer(
      `${path}:-`,
      help.visibleOptions(command).flatMap(({ long }) => long ?? []),
    );
    for (const { long, short, required, argChoices } of command.options) {
      for (const flag of required ? [long, short].filter(Boolean) : []) {
        grammar.flagsWithValues.push(`${path} ${flag}`);
        offer(`${path}:${flag}`, argChoices);
      }
    }
    for (const child of children) {
      grammar.commands.push(`${path} ${child.name()}`);
      visit(child, `${path} ${child.name()}`);
    }
  };
  visit(program, "heddle");
  return grammar;
}

const quoted = (patterns: string[], separator: string): string => patterns.map((text) => `"${text}"`).join(separator);

/** For bash and zsh. It takes the word that is being typed, then those before it. */
function candidatesFunction({ commands, flagsWithValues, candidates }: Grammar): string {
  const table = Array.from(candidates, ([position, words]) => `    "${position}") echo "${words.join(" ")}" ;;`);
  return `_heddle_candidates() {
  local current="$1" command=heddle flag="" word
  shift
  for word in "$@"; do
    # bash makes three words of --flag=value.
    if [ "$word" = "=" ]; then continue; fi
    if [ -n "$flag" ]; then flag=""; continue; fi
    case "$command $word" in
      "$command --") return ;;
      ${quoted(commands, "|")}) command="$command $word" ;;
      ${quoted(flagsWithValues, "|")}) flag="$word" ;;
    esac
  done
  case "$flag:$current" in :-*) flag=- ;; esac
  case "$command:$flag" in
${table.join("\n")}
  esac
}`;
}

function bash(grammar: Grammar): string {
  return `${candidatesFunction(grammar)}
_heddle() {
  local IFS=$' \\n' current="\${COMP_WORDS[COMP_CWORD]}"
  COMPREPLY=($(compgen -W "$(_heddle_candidates "$current" "\${COMP_WORDS[@]:1:COMP_CWORD-1}")" -- "$current"))
}
complete -o default -F _heddle heddle`;
}

/** It works both when it is evaluated and as a file `_heddle` on `fpath`. */
function zsh(grammar: Grammar): string {
  return `#compdef heddle
${candidatesFunction(grammar)}
_heddle() {
  compadd -- $(_heddle_candidates "$PREFIX" "\${(@)words[2,CURRENT-1]}") || _files
}
if [ "$funcstack[1]" = _heddle ]; then
  _heddle
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }
  compdef _heddle heddle
fi`;
}

function fish({ commands, flagsWithValues, candidates }: Grammar): string {
  const table = Array.from(
    candidates,
    ([position, words]) => `    case "${position}"; printf '%s\\n' ${words.join(" ")}`,
  );
  return `function __heddle_candidates
  set -l command heddle
  set -l flag ""
  for word in (commandline -opc)[2..]
    if test -n "$flag"; set flag ""; continue; end
    switch "$command $word"
      case "$command --"; return 1
      case ${quoted(commands, " ")}; set command "$command $word"
      case ${quoted(flagsWithValues, " ")}; set flag "$word"
    end
  end
  if test -z "$flag"; and string match -q -- '-*' (commandline -ct); set flag -; end
  switch "$command:$flag"
${table.join("\n")}
    case '*'; return 1
  end
end
complete -c heddle -e
complete -c heddle -f -n '__heddle_candidates >/dev/null' -a '(__heddle_candidates)'`;
}

export function completionScript(shell: (typeof SHELLS)[number], program: Command): string {
  return { bash, zsh, fish }[shell](grammarOf(program));
}
