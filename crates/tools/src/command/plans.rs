//! `volley info --plan`: the algorithms that collectives use, from the library's own function.

use std::ffi::{OsStr, OsString};
use std::thread::available_parallelism;

use crate::plan::{Ranks, needs_hierarchy, table};
use crate::{Result, say};

fn count(what: &str, text: &OsStr, most: usize) -> Result<usize> {
    let number = text.to_string_lossy().trim().parse().ok().filter(|number| (1..=most).contains(number));
    Ok(number.ok_or_else(|| format!("the number of {what} is {text:?}, but must be from 1 to {most}"))?)
}

pub fn run(ranks: &OsStr, nodes: Option<&OsString>) -> Result<()> {
    let count_of_ranks = count("ranks", ranks, i32::MAX as usize)?;
    let nodes = nodes.map_or(Ok(1), |nodes| count("nodes", nodes, count_of_ranks))?;
    let most_on_node = count_of_ranks.div_ceil(nodes);
    let oversubscribed = available_parallelism().is_ok_and(|cores| most_on_node > cores.get());
    let has_hierarchy = needs_hierarchy(most_on_node, false, oversubscribed);
    let local = Ranks { has_hierarchy, ..Ranks::on_one_node(most_on_node, most_on_node > 1, oversubscribed) };
    let cores = if oversubscribed { "more than it has cores" } else { "each with a core" };
    let mut parts = Vec::new();
    if nodes > 1 {
        let ranks =
            Ranks { nodes, most_on_node, fewest_on_node: count_of_ranks / nodes, ..Ranks::apart(count_of_ranks) };
        parts.push(describe(format!("{count_of_ranks} ranks on {nodes} nodes"), ranks));
    }
    if nodes > 1 && most_on_node > 1 {
        parts.push(describe(format!("Between the leaders of {nodes} nodes"), Ranks::apart(nodes)));
    }
    if nodes == 1 || most_on_node > 1 {
        parts.push(describe(format!("{most_on_node} ranks on a node like this one, {cores}"), local));
    }
    say(parts.join("\n\n"))
}

fn describe(title: String, ranks: Ranks) -> String {
    let rows = table(ranks).into_iter().map(|(operation, algorithms)| {
        let algorithms = algorithms.iter().map(|(least, algorithm)| match least {
            0 => format!("{algorithm:?}"),
            _ => format!("from {least} bytes {algorithm:?}"),
        });
        format!("\n  {:<15}{}", format!("{operation:?}"), Vec::from_iter(algorithms).join(", "))
    });
    title + &String::from_iter(rows)
}
