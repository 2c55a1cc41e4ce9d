//! Command lines on invented machines. `tests/placement.sh` compares the same rules with the launchers themselves.

use std::fs;

use super::machine::Level;
use super::{Binding, Directives, Machine, RankFile, Setting, number_list, sysfs};
use crate::Result;

/// A machine with two sockets. A core has its own L1 and L2 caches, and a NUMA node has one L3 cache. As on x86-64,
/// the kernel numbers the first hardware thread of every core, and then the second.
fn two_sockets(numa_nodes: usize, cores: usize, usable: &str) -> Machine {
    Machine::new(number_list::parse(usable, ',').unwrap(), |cpu, level| {
        let size = match level {
            Level::Socket => cores / 2,
            Level::Numa | Level::L3Cache => cores / numa_nodes,
            _ => 1,
        };
        Some(cpu % cores / size * size)
    })
}

/// 8 cores in 4 NUMA nodes, without SMT.
fn small() -> Machine {
    two_sockets(4, 8, "0-7")
}

/// The same with SMT: core 1 has CPUs 1 and 9.
fn with_smt() -> Machine {
    two_sockets(4, 8, "0-15")
}

/// 256 cores in 8 NUMA nodes, with SMT.
fn large() -> Machine {
    two_sockets(8, 256, "0-511")
}

/// `line` has placement options and `-n`, once for each program.
fn place(machine: &Machine, line: &str) -> Result<Vec<Binding>> {
    let (mut directives, mut programs) = (Directives::default(), Vec::new());
    let mut words = line.split(' ');
    while let Some(flag) = words.next() {
        match Setting::of_option(flag.trim_start_matches('-')) {
            Some((setting, implied)) => directives.set(setting, implied.or_else(|| words.next()).unwrap())?,
            None => programs.push(words.next().filter(|_| flag == "-n").unwrap().parse().unwrap()),
        }
    }
    let placement = directives.choose(None, !programs.is_empty())?;
    if programs.is_empty() {
        programs.push(placement.implied_ranks(machine)?.unwrap_or(1));
    }
    placement.bindings(machine, &programs)
}

/// Each rank's CPUs, or `*` for a rank that is not bound.
fn show(bindings: Result<Vec<Binding>>) -> String {
    let show = |binding: &Binding| binding.cpus().map_or("*".into(), number_list::format);
    bindings.map_or_else(|failure| failure.message, |all| all.iter().map(show).collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn assert_places(machine: &Machine, cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        assert_eq!(show(place(machine, line)), *expected, "{line}");
    }
}

#[test]
fn hydra_takes_objects_in_turn_and_starts_again() {
    assert_places(
        &small(),
        &[
            ("-n 3 --bind-to socket", "0-3 4-7 0-3"),
            ("-n 10 --oversubscribe --bind-to core", "0 1 2 3 4 5 6 7 0 1"),
            ("-n 5 -bind-to core:2", "0-1 2-3 4-5 6-7 0-1"),
            ("-n 4 -bind-to core:3", "0-2 3-5 0,6-7 1-3"),
            ("-n 5 -bind-to core -map-by socket", "0 4 1 5 2"),
            ("-n 4 -bind-to core:3 -map-by socket", "0-2 4-6 0-1,3 4-5,7"),
            ("-n 3 -bind-to numa -map-by core", "0-1 0-1 2-3"),
            ("-n 3 -bind-to core -map-by numa:2", "0 4 1"),
            ("-n 2 -bind-to machine", "0-7 0-7"),
            ("-n 2 -map-by socket:1", "* *"),
            ("-bind-to core", "0"),
        ],
    );
}

#[test]
fn hydra_counts_hardware_threads_logically_and_lists_by_the_kernels_numbers() {
    assert_places(
        &with_smt(),
        &[
            ("-n 3 -bind-to hwthread", "0 8 1"),
            ("-n 3 -bind-to hwthread -map-by package", "0 4 8"),
            ("-n 3 -bind-to rr", "0 1 2"),
            ("-n 5 -bind-to user:3+1,8-11+15,0x2", "1,3 8-11,15 0 0 *"),
        ],
    );
}

#[test]
fn a_hybrid_jobs_ranks_get_their_cores() {
    assert_places(
        &small(),
        &[
            ("-n 4 --map-by socket:PE=2", "0-1 4-5 2-3 6-7"),
            ("-n 4 --map-by package:PE=2", "0-1 2-3 4-5 6-7"),
            ("--map-by socket:PE=2", "0-1 2-3 4-5 6-7"),
            ("-n 2 --map-by slot:PE=3", "0-2 3-5"),
            ("-n 2 --cpus-per-proc 3", "0-2 4-6"),
            ("-n 1 --map-by node:PE=6", "0-5"),
            ("--map-by numa:PE=2", "0-1 2-3 4-5 6-7"),
            ("--map-by ppr:1:socket:PE=3 --bind-to core", "0-2 4-6"),
            ("-n 2 --map-by slot:PE=2 --bind-to none", "* *"),
        ],
    );
    assert_places(
        &with_smt(),
        &[
            ("-n 2 --map-by socket:PE=2", "0-1,8-9 4-5,12-13"),
            ("-n 2 --map-by slot:PE=2 --bind-to hwthread", "0,8 1,9"),
            ("-n 2 --map-by package:PE=3:HWTCPUS", "0-1,8 4-5,12"),
            ("-n 2 --map-by core:PE=2 --use-hwthread-cpus", "0,8 1,9"),
        ],
    );
}

#[test]
fn open_mpi_binds_to_what_it_maps_by() {
    assert_places(
        &small(),
        &[
            ("-n 3 --map-by socket", "0-3 4-7 0-3"),
            ("-n 3 --map-by package", "0-3 0-3 4-7"),
            ("--map-by l2cache", "0 1 2 3 4 5 6 7"),
            ("--npersocket 2", "0-3 0-3 4-7 4-7"),
            ("--map-by ppr:1:numa", "0-1 2-3 4-5 6-7"),
            ("-n 2 --map-by slot", "0 1"),
            ("-n 3 --map-by node", "0-1 2-3 4-5"),
            ("-n 2 --map-by :OVERSUBSCRIBE --use-hwthread-cpus", "* *"),
        ],
    );
}

#[test]
fn ranks_are_ordered_apart_from_the_mapping() {
    assert_places(
        &small(),
        &[
            ("--map-by ppr:2:socket --bind-to core", "0 1 4 5"),
            ("--map-by ppr:2:socket --bind-to core --rank-by socket", "0 4 1 5"),
            ("--map-by ppr:2:socket --bind-to core --rank-by span", "0 4 1 5"),
            ("-n 4 --map-by socket --bind-to core --rank-by core", "0 1 4 5"),
            ("-n 4 --map-by socket --bind-to core --rank-by fill", "0 1 4 5"),
            ("-n 4 --map-by package --bind-to core --rank-by slot", "0 4 1 5"),
            ("-n 6 --map-by numa --bind-to core --rank-by socket", "0 4 2 6 1 3"),
            ("-n 6 --map-by numa --bind-to core --rank-by socket:fill", "0 2 1 3 4 6"),
        ],
    );
}

#[test]
fn several_programs_share_the_machine() {
    assert_places(
        &small(),
        &[
            ("-n 1 -n 3 --map-by socket:PE=1", "0 1 4 5"),
            ("-n 2 -n 3 --map-by package --bind-to core", "0 4 1 2 5"),
            ("-n 1 -n 3 --map-by ppr:2:socket --bind-to core", "0 1 4 5"),
            ("-n 1 -n 2 -bind-to core:2", "0-1 2-3 4-5"),
        ],
    );
}

#[test]
fn cpus_are_overloaded_only_on_request() {
    assert_places(
        &small(),
        &[
            ("-n 9 --map-by socket", "* * * * * * * * *"),
            ("-n 5 --map-by socket:PE=2 --oversubscribe", "0-1 4-5 2-3 6-7 0-1"),
            ("-n 9 --map-by slot --bind-to core:overload-allowed", "0 1 2 3 4 5 6 7 0"),
        ],
    );
}

#[test]
fn cpu_lists_count_cores_or_hardware_threads() {
    assert_places(
        &with_smt(),
        &[
            ("-n 2 --cpu-set 1-2,5", "1-2,5,9-10,13 1-2,5,9-10,13"),
            ("--cpu-list 3,1 --bind-to cpu-list:ordered", "1,9 3,11"),
            ("--map-by pe-list=3,1,6:ordered:hwtcpus", "9 8 3"),
        ],
    );
}

#[test]
fn a_large_machine_is_covered_exactly_once() {
    for line in [
        "--map-by numa:PE=8",
        "--map-by ppr:4:l3cache:PE=8 --rank-by socket",
        "--map-by ppr:1:core",
        "--map-by package:PE=4:HWTCPUS",
        "-n 64 -bind-to core:4 -map-by numa",
        "-n 512 -bind-to hwthread -map-by socket",
    ] {
        let bindings = place(&large(), line).unwrap();
        let mut cpus: Vec<_> = bindings.iter().flat_map(|binding| binding.cpus().unwrap()).copied().collect();
        cpus.sort_unstable();
        assert_eq!(cpus, Vec::from_iter(0..512), "{line}");
    }
    assert_places(&large(), &[("-n 3 --map-by numa:PE=8", "0-7,256-263 32-39,288-295 64-71,320-327")]);
}

#[test]
fn only_inherited_cpus_are_counted_and_used() {
    // Socket 0 has one and a half cores, in one NUMA node. Socket 1 has four cores, and one of them has both threads.
    assert_places(
        &two_sockets(4, 8, "3-7,10-12"),
        &[
            ("-n 4 --bind-to core", "10 3,11 4,12 5"),
            ("-n 3 --bind-to numa", "3,10-11 4-5,12 6-7"),
            ("-n 3 -bind-to rr", "3 4 5"),
            ("--map-by socket:PE=2", "3,10-11 4-5,12 6-7"),
            ("--map-by ppr:1:numa --bind-to core", "10 4,12 6"),
            ("-n 1 --cpu-set 0,2", "4,10,12"),
            ("-bind-to user:0", "CPU 0 is not among those that this job may use, 3-7,10-12"),
        ],
    );
}

#[test]
fn a_numa_node_may_hold_sockets_and_a_cache_may_hold_numa_nodes() {
    // The kernel numbers the CPUs of the two sockets alternately.
    let machine = |numa: fn(usize) -> usize| {
        Machine::new(0..8, |cpu, level| match level {
            Level::Socket | Level::L3Cache => Some(cpu % 2),
            Level::Numa => Some(numa(cpu)),
            _ => None,
        })
    };
    assert_places(
        &machine(|_| 0),
        &[
            ("-n 3 -bind-to core:2", "0,2 4,6 1,3"),
            ("--map-by ppr:1:numa", "0-7"),
            ("--bind-to l2cache", "the kernel describes no L2 cache on this machine"),
        ],
    );
    assert_places(&machine(|cpu| cpu % 4), &[("--map-by ppr:2:l3cache --bind-to numa", "0,4 2,6 1,5 3,7")]);
}

#[test]
fn keywords_may_be_short_and_in_any_case() {
    for line in ["--map-by Socket:pe=2", "--map-by SOCK:PE=2,span", "--map-by skt --cpus-per-rank 2 --bind-to CO:if"] {
        assert_eq!(show(place(&small(), &format!("-n 4 {line}"))), "0-1 4-5 2-3 6-7", "{line}");
    }
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cause() {
    for (line, cause) in [
        ("-n 3 --map-by socket:PE=3", "too few cores for 3 ranks that are mapped by socket and take 3 each"),
        ("-n 9 --map-by slot --bind-to core", "--bind-to core:overload-allowed"),
        ("--map-by core:PE=2", "a rank takes 2 cores, but is mapped to an object that has 1"),
        ("-n 5 --map-by ppr:2:socket", "2 for each socket make only 4"),
        ("-n 9 --nooversubscribe", "9 ranks exceed the 8 slots"),
        ("-bind-to core:9", "may use only 8"),
        ("-bind-to core:0", "\"0\" must be a whole number from 1"),
        ("-bind-to user:0,,1", "\"\" must be a number"),
        ("-bind-to gpu", "must be one of none, hwthread"),
        ("--bind-to l", "must be one of"),
        ("--map-by seq", "must be one of slot"),
        ("--map-by socket:PE", "PE needs a value"),
        ("--map-by socket:span=1", "span takes no value"),
        ("--map-by ppr:2", "ppr needs a count and an object"),
        ("--map-by rankfile", "the file is missing"),
        ("--map-by slot:PE=2 --bind-to socket", "must be core, hwthread or none"),
        ("--map-by ppr:1:socket -bind-to core:2", "are Hydra's"),
        ("--bind-to core --bind-to socket", "contradicts an earlier option"),
        ("--cpu-set 0,1 --map-by core", "a CPU list does not combine"),
        ("--cpu-set 8", "there is no core 8"),
        ("--bind-to cpu-list:ordered", "need a list of CPUs"),
        ("-n 3 --map-by pe-list=0,1:ordered", "the ordered list has 2"),
        ("-membind interleave:0,1", "must be one of none, firsttouch"),
    ] {
        let message = show(place(&small(), line));
        assert!(message.contains(cause), "{line}: {message}");
    }
}

fn place_by_file(text: &str, cpu: Level) -> String {
    show(RankFile::parse("ranks", text).and_then(|file| file.bindings(&with_smt(), cpu, file.ranks())))
}

#[test]
fn a_rank_file_names_sockets_and_cores() {
    for (slots, by_cores, by_threads) in [
        ("1:0-1", "4-5,12-13", "4-5,12-13"),
        ("S0:C1,3", "1,3,9,11", "1,3,9,11"),
        ("1:*", "4-7,12-15", "4-7,12-15"),
        ("0:1,1:2", "1,6,9,14", "1,6,9,14"),
        ("1-2", "1-2,9-10", "1,8"),
    ] {
        let line = format!("rank 0=localhost slot={slots}");
        assert_eq!(place_by_file(&line, Level::Core), by_cores, "{line}");
        assert_eq!(place_by_file(&line, Level::HardwareThread), by_threads, "{line}");
    }
}

#[test]
fn a_rank_file_may_be_untidy() {
    let text =
        "\u{feff}# ranks\r\n\r\n RANK 2 = LocalHost\tSlot = 0:0; 7 # last\r\nrank 0=+n0 slots=1\r\nrank 1=me@::1";
    assert_eq!(place_by_file(text, Level::Core), "1,9 * 0,7-8,15");
}

#[test]
fn a_fault_in_a_rank_file_is_named_with_its_line() {
    for (text, cause) in [
        ("# nothing", "names no rank"),
        ("rank 1=localhost slot=0", "has no line for rank 0"),
        ("rank 0=localhost slot=0\n\nrank 0=localhost slot=1", "ranks, line 3: rank 0 is already in line 1"),
        ("0 localhost 1", "line 1: \"0 localhost 1\" must have the form"),
        ("rank 0=slot=1", "must have the form"),
        ("rank 0=localhost slot=8", "line 1: there is no core 8"),
        ("rank 0=localhost slot=1:4", "socket 1 has no core 4"),
        ("rank 0=localhost slot=0-1:1", "must name one socket"),
        ("rank 0=localhost slot=0:1:0", "\"1:0\" must be a number"),
        ("rank 0=localhost slot=3-1", "rising range"),
    ] {
        let message = place_by_file(text, Level::Core);
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn the_report_names_cpus_and_where_they_are() {
    let machine = with_smt();
    let [bound, unbound] = &place(&machine, "-n 2 -bind-to user:5-6+13").unwrap()[..] else { panic!("not two ranks") };
    assert_eq!(machine.describe(bound), "bound to CPUs 5-6,13 (socket 1, NUMA nodes 2-3, cores 5-6)");
    assert_eq!(machine.describe(unbound), "not bound, and may use CPUs 0-15");
}

#[test]
fn the_kernels_files_describe_the_machine() {
    let root = std::env::temp_dir().join(format!("volley-sysfs-{}", std::process::id()));
    for cpu in 0..8 {
        let sharing = |size: usize| format!("{}-{}", cpu / size * size, cpu / size * size + size - 1);
        for (file, text) in [
            ("topology/thread_siblings_list", sharing(2)),
            ("topology/core_siblings_list", sharing(8)),
            ("node7/cpulist", sharing(4)),
            ("cache/index0/level", "1".into()),
            ("cache/index0/type", "Instruction".into()),
            ("cache/index0/shared_cpu_list", sharing(4)),
            ("cache/index1/level", "1".into()),
            ("cache/index1/type", "Data".into()),
            ("cache/index1/shared_cpu_list", sharing(2)),
        ] {
            let path = root.join(format!("cpu{cpu}/{file}"));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text + "\n").unwrap();
        }
    }
    let machine = sysfs::read(&root, 1..8);
    fs::remove_dir_all(&root).unwrap();
    assert_places(
        &machine,
        &[
            ("--map-by ppr:1:core", "1 2-3 4-5 6-7"),
            ("--map-by ppr:1:l1cache", "1 2-3 4-5 6-7"),
            ("--map-by ppr:1:numa", "1-3 4-7"),
            ("--map-by ppr:1:socket", "1-7"),
        ],
    );
    // Where the files are hidden, each CPU is a core.
    assert_places(&sysfs::read(&root, 0..2), &[("-n 2 --bind-to core", "0 1"), ("--bind-to socket", "0-1")]);
}
