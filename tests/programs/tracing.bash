# What the recording scripts share. It leaves them in a temporary folder, with an instance of tracefs.
programs=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
work=$(mktemp -d)
tracing=/sys/kernel/tracing/instances/runlens-$$
mkdir "$tracing"
trap 'rmdir "$tracing"; rm -r "$work"' EXIT
cd "$work" || exit
echo 0 >"$tracing/tracing_on"
echo 32768 >"$tracing/buffer_size_kb"
printf '%s\n' sched_switch sched_waking sched_wakeup_new sched_process_fork sched_process_exit \
    sys_enter_futex sys_exit_futex sys_enter_clock_nanosleep sys_exit_clock_nanosleep >"$tracing/set_event"

build() {
    cc -O1 -fno-inline -fno-omit-frame-pointer -pthread "$programs/$1.c" -o "$1"
}

# Threads that have nothing to do with it lose their names, and files their folders.
pack() {
    local known='pair|planted|predicted|taskset|perf|perf-exec|swapper/?[0-9]*|<idle>'
    perl -pe "s{(comm=)(?!(?:$known) )\\S.*?(?= (?:prev_|next_|child_)?pid=)}{\$1other}g;
        s{^ *(?!(?:$known)[ -])[^#\\s].{0,15}?([ -] *\\d+ +\\[\\d+\\])}{           other\$1};
        s{\\(/\\S*/}{(}" | gzip -9n >"$1"
}

# trace FILE COMMAND...
trace() {
    : >"$tracing/trace"
    echo 1 >"$tracing/tracing_on"
    "${@:2}"
    echo 0 >"$tracing/tracing_on"
    pack "$1" <"$tracing/trace"
}
