# shellcheck shell=bash
# Runs commands as timed stages, some in the background, and prints a table of them on exit.

# begin_stages FOLDER: the folder is emptied, and then holds the results and the background's logs.
begin_stages() {
  stage_folder=$1
  # A line for each stage: its result, wall seconds, CPU seconds and name, separated by tabs.
  stage_results=$1/results
  background_jobs=()
  rm -rf "$1"
  mkdir -p "$1"
  touch "$stage_results"
  trap end_stages EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# stage NAME COMMAND...: runs the command in a subshell, and records its result. It returns 0.
#
# Never call it in a condition, or before || or &&. There bash ignores `set -e` in all that it calls,
# so a function would carry on after a failure, and might pass.
stage() {
  local timing=$stage_folder/$BASHPID.time TIMEFORMAT='%0R %0U %0S' result=passed status
  local wall user system
  echo "=== $1"
  set +e
  { time { (
    set -e
    "${@:2}"
  ) 2>&1; }; } 2>"$timing"
  status=$?
  set -e
  ((status == 0)) || result=FAILED
  read -r wall user system < <(tail -n 1 "$timing")
  printf '%s\t%s\t%s\t%s\n' "$result" "$wall" "$((user + system))" "$1" >>"$stage_results"
  echo "=== $1: $result after $wall s"
}

skip_stage() {
  echo "=== $1: skipped, since it has passed on the same inputs"
  printf 'skipped\t0\t0\t%s\n' "$1" >>"$stage_results"
}

has_passed() { cut -f 1,4 "$stage_results" | grep -Fx "passed"$'\t'"$1" >/dev/null; }

stop_if_failed() { ! grep -q ^FAILED "$stage_results" || exit 1; }

# in_background COMMAND...: runs at the lowest priority. `wait_for_background` prints its output.
in_background() {
  set -m # Gives the job a process group, through which `end_stages` can end all of it.
  (
    set +m
    job=$BASHPID
    renice -n 19 -p "$job" >/dev/null
    "$@"
  ) </dev/null >"$stage_folder/background-${#background_jobs[@]}.log" 2>&1 &
  set +m
  background_jobs+=("$!")
}

wait_for_background() {
  local number
  for number in "${!background_jobs[@]}"; do
    wait "${background_jobs[number]}" ||
      printf 'FAILED\t0\t0\tbackground job %s\n' "$number" >>"$stage_results"
    unset 'background_jobs[number]'
    cat "$stage_folder/background-$number.log"
  done
}

end_stages() {
  local number
  for number in "${!background_jobs[@]}"; do
    kill -- "-${background_jobs[number]}" 2>/dev/null || true
    cat "$stage_folder/background-$number.log"
  done
  awk -F '\t' -v seconds="$SECONDS" '
    function row(name, result, wall, cpu) { printf "%-28s %-8s %7s %7s\n", name, result, wall, cpu }
    function clock(time) { return sprintf("%d:%02d", time / 60, time % 60) }
    BEGIN { print ""; row("stage", "result", "wall", "CPU") }
    { row($4, $1, clock($2), clock($3)); cpu += $3 }
    END { row("all, some side by side", "", clock(seconds), clock(cpu)) }' "$stage_results"
}
