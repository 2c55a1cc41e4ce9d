//! `mpiexec`, with shell scripts as ranks. They speak PMI where a test needs an MPI program.

mod deaths;
mod hosts;
mod job_scripts;

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

const PROGRAM: &str = env!("CARGO_BIN_EXE_volley");
const PMI: &str = r#"pmi() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }; init() { pmi init pmi_version=1; };"#;

fn mpiexec(arguments: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.arg0("mpiexec").args(shlex::split(arguments).unwrap()).env("MPIEXEC_TIMEOUT", "60");
    // The tests themselves may be running in a batch job.
    let is_inherited = |name: &str| {
        ["SLURM", "PBS_", "LSB_", "PE_", "HYDRA_", "OMPI_", "PRTE_"].iter().any(|start| name.starts_with(start))
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_inherited(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// An empty folder for one test.
fn folder(name: &str) -> std::path::PathBuf {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn script(options: &str, text: &str) -> Command {
    let mut command = mpiexec(options);
    command.args(["sh", "-c", &format!("{PMI} {text}")]);
    command
}

/// The exit status, the sorted lines of standard output, and standard error.
fn finish(child: Child) -> (i32, Vec<String>, String) {
    let output = child.wait_with_output().unwrap();
    let mut lines: Vec<_> = String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect();
    lines.sort();
    (output.status.code().unwrap_or(-1), lines, String::from_utf8(output.stderr).unwrap())
}

fn run(mut command: Command) -> (i32, Vec<String>, String) {
    finish(command.spawn().unwrap())
}

fn lines(command: Command) -> Vec<String> {
    let (status, lines, errors) = run(command);
    assert_eq!((status, errors.as_str()), (0, ""));
    lines
}

#[track_caller]
fn assert_fails(command: Command, status: i32, message: &str) {
    let (actual, _, errors) = run(command);
    assert!(actual == status && errors.contains(message), "status {actual}: {errors}");
}

/// Starts two ranks that run `text`, and returns the number that each prints first.
fn start(text: &str) -> (Child, Vec<u32>) {
    let mut child = script("-n 2", text).spawn().unwrap();
    let printed = BufReader::new(child.stdout.as_mut().unwrap()).lines().take(2);
    let numbers = printed.map(|line| line.unwrap().parse().unwrap()).collect();
    (child, numbers)
}

fn assert_gone(pids: &[u32]) {
    let alive = |pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
    let gone = (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        !pids.iter().any(alive)
    });
    assert!(gone, "{pids:?} outlived the job");
}

#[test]
fn programs_get_their_ranks_variables_and_folders() {
    let show = r#"sh -c 'echo $PMI_RANK/$PMI_SIZE $A $B $(pwd)'"#;
    let command = mpiexec(&format!("-np 2 -x A=a=1 -x HOME -env B b -wdir / {show} : --n=1 -genv B g -wd /dev {show}"));
    assert_eq!(lines(command), ["0/3 a=1 b /", "1/3 a=1 b /", "2/3 a=1 g /dev"]);
}

#[test]
fn harmless_options_of_other_launchers_are_taken() {
    let options = "--oversubscribe --mca btl self -launcher fork --map-by :OVERSUBSCRIBE -H LocalHost:2,127.0.0.1";
    assert_eq!(lines(script(options, "echo $PMI_RANK")), ["0", "1", "2"]);
}

#[test]
fn files_of_hosts_and_programs_may_come_from_windows() {
    let file = format!("{}/from-windows", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, "\u{feff}# hosts\r\n\r\n localhost  slots=2 # two\r\n").unwrap();
    assert_eq!(lines(mpiexec(&format!("-hostfile '{file}' echo a"))), ["a", "a"]);
    std::fs::write(&file, "-n 2 echo 'a  b'\r\n# more\r\necho c\r\n").unwrap();
    assert_eq!(lines(mpiexec(&format!("-configfile '{file}'"))), ["a  b", "a  b", "c"]);
}

#[test]
fn bad_command_lines_are_explained() {
    for (arguments, status, message) in [
        ("", 2, "no program"),
        ("true :", 2, "no program"),
        ("-n 0 true", 2, "-n is \"0\", but must be a whole number"),
        ("-n", 2, "-n needs a value"),
        ("-n 2000000000 true", 2, "open files"),
        ("--fast true", 2, "--fast is no option"),
        ("--oversubscribe=true echo", 2, "takes no value"),
        ("--bind-to cores true", 2, "none, hwthread, core, socket"),
        ("--map-by socket:PE=0 true", 2, "--map-by socket:PE=0: \"0\" must be a whole number"),
        ("--bind-to core true : --bind-to none true", 2, "--bind-to none: it contradicts"),
        ("--map-by core true : true", 2, "each of several programs needs -n"),
        ("--mca rmaps seq true", 2, "MCA parameter rmaps is not supported"),
        ("--rankfile /no/such true", 2, "cannot read /no/such"),
        ("-n 2000000000 --bind-to core true", 2, "open files"),
        ("--timeout nan true", 2, "number of seconds"),
        ("-wdir /no/such true", 2, "no folder"),
        ("--stdin 2 -n 2 true", 2, "--stdin is 2, but the job has ranks 0 to 1"),
        ("--stdin 1,2 true", 2, "must be one rank, all or none"),
        ("--output xml true", 2, "--output: \"xml\" must be one of tag"),
        ("-outfile-pattern o.%x true", 2, "a % must be followed by"),
        ("-outfile-pattern /dev/null/o true", 2, "cannot write /dev/null/o"),
        ("-outfile-pattern", 2, "needs a value"),
        ("--max-restarts 2 true", 2, "is not supported: no rank is restarted"),
        ("--with-ft magic true", 2, "--with-ft: \"magic\" must be one of ulfm, mpi"),
        ("--mca orte_abort_on_non_zero_status 0 true", 2, "only the value 1 is supported"),
        ("--nolocal true", 2, "no other host"),
        ("-N 1 -n 2 true", 2, "make only 1"),
        ("-host '-oProxyCommand=x' true", 2, "is no host name"),
        ("sleep 60 : ./no-such-program", 127, "cannot run ./no-such-program"),
        ("/dev/null", 126, "cannot run /dev/null"),
    ] {
        assert_fails(mpiexec(arguments), status, message);
    }
}

#[test]
fn keys_are_exchanged_across_a_barrier() {
    let text = "init; pmi put key=k$PMI_RANK value=v$PMI_RANK; pmi barrier_in; pmi get key=k$((1 - PMI_RANK));
                echo $PMI_RANK ${reply##* }; pmi finalize";
    assert_eq!(lines(script("-n 2", text)), ["0 value=v1", "1 value=v0"]);
}

#[test]
fn only_rank_0_reads_standard_input() {
    let mut child = script("-n 2 -l", "cat; echo end").spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"one\n").unwrap();
    assert_eq!(finish(child).1, ["[0] end", "[0] one", "[1] end"]);
}

#[test]
fn lines_stay_whole() {
    let text = "for piece in 1 2 3; do printf $PMI_RANK%099999d 0; sleep 0.05; done; echo";
    let expected: Vec<_> = (0..3).map(|rank| format!("{rank}{}", "0".repeat(99_999)).repeat(3)).collect();
    assert!(lines(script("-n 3", text)) == expected);
    assert_eq!(lines(script("-n 2", "[ $PMI_RANK = 0 ] || printf unfinished")), ["unfinished"]);
}

#[test]
fn a_reader_that_leaves_ends_the_job_and_a_full_disk_fails_it() {
    let mut child = mpiexec("-n 2 yes").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(finish(child).0, 128 + Signal::PIPE.as_raw());
    let mut command = mpiexec("-n 2 echo");
    command.stdout(std::fs::File::options().write(true).open("/dev/full").unwrap());
    assert_fails(command, 1, "output was lost");
}

#[test]
fn ranks_are_bound_in_turn() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap().count() as usize;
    let mut cpus = lines(script(&format!("-n {allowed} --bind-to hwthread"), "grep Cpus_allowed_list /proc/$$/status"));
    cpus.dedup();
    assert_eq!(cpus.len(), allowed);
    assert!(!cpus.concat().contains([',', '-']));
}

#[test]
fn the_report_of_bindings_names_the_cpus_that_ranks_get() {
    let file = format!("{}/ranks", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, "rank 0=localhost slot=0\r\n").unwrap();
    for options in ["--map-by ppr:1:node:PE=1", "-n 1 --mca hwloc_base_binding_policy core", &format!("-rf '{file}'")] {
        let command = script(&format!("--report-bindings {options}"), "grep Cpus_allowed_list /proc/$$/status");
        let (status, lines, report) = run(command);
        assert_eq!((status, lines.len()), (0, 1), "{options}: {report}");
        let cpus = lines[0].split_whitespace().last().unwrap();
        let ending = format!(" {cpus} (socket 0, NUMA node 0, core 0)\n");
        assert!(report.starts_with("rank 0 is bound to CPU") && report.ends_with(&ending), "{options}: {report}");
    }
}

#[test]
fn the_first_failure_ends_the_job_and_is_named() {
    for (fault, status, message) in [
        ("init; pmi abort exitcode=7", 7, "rank 1 aborted the job with code 7"),
        ("init; pmi abort exitcode=256", 1, "code 256"),
        ("init; kill -KILL $$", 137, "rank 1 was killed by signal 9"),
        ("init; exit 3", 3, "rank 1 exited with status 3 without calling MPI_Finalize"),
        ("init; exit 0", 1, "rank 1 exited with status 0 without calling MPI_Finalize"),
        ("exit 0", 1, "rank 1 exited without calling MPI_Init"),
        ("init; pmi finalize; exit 0", 1, "rank 1 exited while rank"),
    ] {
        let text = format!("if [ $PMI_RANK = 1 ]; then {fault}; else init; pmi barrier_in; fi");
        assert_fails(script("-n 3", &text), status, message);
    }
}

#[test]
fn a_failure_after_finalize_lets_the_others_finish() {
    let text = "init; pmi finalize; [ $PMI_RANK = 0 ] || exit 5; sleep 0.5; echo saved";
    assert_eq!(run(script("-n 2", text)), (5, vec!["saved".into()], "mpiexec: rank 1 exited with status 5\n".into()));
}

#[test]
fn a_job_times_out() {
    let mut command = mpiexec("-n 2 sleep 60");
    command.env("MPIEXEC_TIMEOUT", " 0.1 ");
    assert_fails(command, 124, "timed out after 0.1 s");
}

#[test]
fn an_interrupt_ends_stubborn_ranks_and_what_they_started() {
    let (child, pids) = start("trap '' INT TERM; sleep 60 & echo $!; wait");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(finish(child).0, 130);
    assert_gone(&pids);
}

#[test]
fn ranks_die_with_the_launcher() {
    let (mut child, pids) = start("echo $$; exec sleep 60");
    child.kill().unwrap();
    finish(child);
    assert_gone(&pids);
}

#[test]
fn a_thousand_ranks_fit_a_low_limit_on_open_files() {
    for limit in ["-Sn 64", "-n 1024"] {
        let rank = format!("{PMI} init; pmi barrier_in; echo $PMI_RANK $(ulimit -n); pmi finalize");
        let mut command = Command::new("bash");
        command.args(["-c", &format!("ulimit {limit}; exec -a mpiexec \"$0\" -timeout 60 -n 1000 sh -c \"$1\"")]);
        command.args([PROGRAM, &rank]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut expected: Vec<_> = (0..1000).map(|rank| format!("{rank} {}", &limit[3..].trim())).collect();
        expected.sort();
        assert_eq!(lines(command), expected);
    }
}

#[test]
fn a_talkative_program_that_a_rank_leaves_behind_does_not_hold_the_launcher() {
    let printed = lines(script("-n 2", "echo rank; for beat in $(seq 600); do echo beat; sleep 0.1; done &"));
    assert!(printed.contains(&"rank".into()) && printed.len() < 600);
}
