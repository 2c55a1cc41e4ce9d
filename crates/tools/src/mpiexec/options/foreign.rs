//! The options of other launchers that `mpiexec` does not act on itself. Each changes nothing, concerns only the
//! launcher of a job with other hosts, or is refused with its reason.

use super::parser::Parser;
use crate::Result;

#[derive(Clone, Copy)]
enum Treatment {
    Ignore,
    ForHydra,
    ForHydraProgram,
    ForOpenMpi,
    Refuse(&'static str),
}
use Treatment::{ForHydra, ForHydraProgram, ForOpenMpi, Ignore, Refuse};

/// The names of options, the number of values that each takes, and what becomes of them.
const OPTIONS: &[(&str, usize, Treatment)] = &[
    (
        "allow-run-as-root enable-auto-cleanup envall genvall disable-recovery report-child-jobs-separately no-app-prefix",
        0,
        Ignore,
    ),
    // How a launcher works inside.
    ("do-not-resolve fwd-mpirun-port hetero-nodes novm pmi-port use-regexp enable-instant-on-support", 0, Ignore),
    ("demux topolib rmk personality", 1, Ignore),
    // How much a launcher says about itself.
    ("q quiet v verbose d debug-devel debug-daemons debug-daemons-file leave-session-attached", 0, Ignore),
    ("show-progress no-ready-msg silent-abort report-state-on-timeout get-stack-traces", 0, Ignore),
    ("genvnone enable-x disable-x disable-hostname-propagation hybrid-hosts", 0, ForHydra),
    ("genvlist launcher bootstrap iface localhost", 1, ForHydra),
    ("envnone", 0, ForHydraProgram),
    ("envlist", 1, ForHydraProgram),
    ("noprefix", 0, ForOpenMpi),
    ("prefix pmix-prefix app-pmix-prefix launch-agent tmpdir spawn-timeout", 1, ForOpenMpi),
    (
        "enable-recovery continuous max-restarts",
        0,
        Refuse("no rank is restarted; --with-ft ulfm lets the others go on"),
    ),
    ("print-all-exitcodes", 0, Refuse("only the first failure is reported")),
    (
        "debug debugger tv gdb gdb-args xterm stop-on-exec stop-in-init stop-in-app output-proctable",
        0,
        Refuse("start the debugger as the program, as in mpiexec -n 2 xterm -e gdb ./app"),
    ),
    ("aps mps gtool gtoolfile trace check-mpi check_mpi", 0, Refuse("start the tool as the program")),
    (
        "dvm hnp ompi-server nameserver report-uri report-events system-server singleton keepalive set-sid",
        0,
        Refuse("there is no server that outlives a job or joins several"),
    ),
    ("s preload-binary preload-files", 0, Refuse("no files are copied; every host must have them at the same path")),
    ("set-cwd-to-session-dir", 0, Refuse("a job has no session folder; choose a folder with -wdir")),
    ("tune am", 0, Refuse("files of parameters are not read; give their -x and --mca options directly")),
    ("xml xml-file", 0, Refuse("output is plain text")),
    ("do-not-launch", 0, Refuse("to see the placement, run the program true with --report-bindings")),
    ("display-topo display-diffable-map prot", 0, Refuse("--report-bindings shows where the ranks run")),
    (
        "add-host add-hostfile rankmap order-nodes max-vm-size hosts-group cf cartofile",
        0,
        Refuse("choose the hosts with -host, -hostfile or --rankfile"),
    ),
    ("cpu-bind", 0, Refuse("use --bind-to")),
    ("gpus-per-proc gpu-support", 0, Refuse("Volley has no support for GPUs")),
    ("forward-signals", 0, Refuse("SIGUSR1, SIGUSR2 and the signals that end a job are always passed on")),
    ("pset", 0, Refuse("a job has only the standard's process sets")),
    ("index-argv-by-rank", 0, Refuse("a rank finds its number in PMI_RANK")),
    ("runtime-options rtos", 0, Refuse("of its directives, only the time limit exists here, as --timeout")),
    ("soft arch file", 0, Refuse("give each program its -n and its hosts")),
];

impl Parser {
    pub(super) fn foreign_option(&mut self, name: &str, flag: &str) -> Result<()> {
        if matches!(name, "launcher-exec" | "bootstrap-exec") {
            self.options.remote.shell = Some(self.value(flag)?);
            return Ok(());
        }
        let known = OPTIONS.iter().find(|(names, ..)| names.split(' ').any(|other| other == name));
        let &(_, values, treatment) = known.ok_or_else(|| format!("{flag} is no option; mpiexec --help lists them"))?;
        let dashes = if matches!(treatment, ForOpenMpi) { "--" } else { "-" };
        let mut words = vec![format!("{dashes}{name}").into()];
        for _ in 0..values {
            words.push(self.value(flag)?);
        }
        match treatment {
            Ignore => {}
            ForHydra => self.options.remote.for_hydra.push(words),
            ForHydraProgram => self.next.program.for_hydra.extend(words),
            ForOpenMpi => self.options.remote.for_open_mpi.push(words),
            Refuse(reason) => return Err(format!("{flag} is not supported: {reason}").into()),
        }
        Ok(())
    }
}
