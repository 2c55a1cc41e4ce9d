//! UCX's own transports: which a context has, and how `UCX_TLS` is narrowed to leave out TCP.

/// The families of transports that use an RDMA device.
const RDMA: [&str; 5] = ["rc", "dc", "ud", "srd", "ugni"];
/// Those of them whose traffic cannot wake a sleeper: EFA's and Cray's.
const WITHOUT_EVENTS: [&str; 2] = ["srd", "ugni"];

/// The families of a context's transports: `rc` for `rc_verbs` and `rc_mlx5`, for example.
pub struct Transports(Vec<String>);

impl Transports {
    /// Reads what `ucp_context_print_info` has printed.
    pub fn parse(info: &str) -> Self {
        let resources = info.lines().filter(|line| line.split_whitespace().nth(1) == Some("resource"));
        let families = resources.filter_map(|line| line.split_whitespace().last()?.split(['_', '/']).next());
        Transports(families.map(String::from).collect())
    }

    fn has_any(&self, families: &[&str]) -> bool {
        self.0.iter().any(|family| families.contains(&family.as_str()))
    }

    pub fn has_rdma(&self) -> bool {
        self.has_any(&RDMA)
    }

    pub fn has_tcp(&self) -> bool {
        self.has_any(&["tcp"])
    }

    /// Whether all traffic makes an armed worker's descriptor readable.
    pub fn have_events(&self) -> bool {
        !self.has_any(&WITHOUT_EVENTS)
    }
}

/// A value of `UCX_TLS` that allows what `list` does, except TCP. `None` if that is nothing.
pub fn without_tcp(list: &str) -> Option<String> {
    // A backslash says that a name is no alias, and `:aux` that its transport only sets up connections.
    let is_tcp = |name: &&str| name.trim_start_matches('\\').split(':').next() == Some("tcp");
    let others = |names: &str| Vec::from_iter(names.split(',').filter(|name| !is_tcp(name)).map(String::from));
    match list.strip_prefix('^') {
        Some(denied) => Some(format!("^{}", [others(denied), vec!["tcp".into()]].concat().join(","))),
        None if list == "all" => Some("^tcp".into()),
        None => Some(others(list).join(",")).filter(|allowed| !allowed.is_empty()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tcp_leaves_any_list_and_the_rest_stays() {
        for (list, narrowed) in [
            ("all", Some("^tcp")),
            ("rc,tcp,self", Some("rc,self")),
            ("\\tcp,dc_x,tcp:aux", Some("dc_x")),
            ("^ud", Some("^ud,tcp")),
            ("^tcp:aux", Some("^tcp")),
            ("tcp", None),
        ] {
            assert_eq!(without_tcp(list).as_deref(), narrowed);
        }
    }

    #[test]
    fn the_printed_resources_tell_what_a_context_can_do() {
        let facts = |resources: &[&str]| {
            let line = |resource| format!("#      resource 0  :  md 0  dev 0  flags -- {resource}\n");
            let info = String::from_iter(resources.iter().map(line)) + "#     component 1  :  tcp\n";
            let transports = Transports::parse(&info);
            (transports.has_rdma(), transports.has_tcp(), transports.have_events())
        };
        assert_eq!(facts(&["self/memory0", "tcp/rc_net"]), (false, true, true));
        assert_eq!(facts(&["rc_mlx5/mlx5_0:1", "ud_verbs/mlx5_0:1"]), (true, false, true));
        assert_eq!(facts(&["srd/rdmap0s6:1", "ud_verbs/rdmap0s6:1", "tcp/eth0"]), (true, true, false));
    }
}
