//! Open MPI's MCA parameters, after `--mca` or in the environment, and Hydra's variables. Those that would change the
//! result stand for an option, or are refused. The others tune parts of Open MPI that Volley does not use.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::parser::{Parser, split_at_equals};
use super::variables::Change;
use crate::Result;
use crate::mpiexec::placement::Setting;

/// Parameters whose value is that of an option.
const WITH_VALUE: [(&str, &str); 12] = [
    ("--map-by", "rmaps_base_mapping_policy rmaps_default_mapping_policy mapby HYDRA_MAPPING"),
    ("--rank-by", "rmaps_base_ranking_policy rmaps_default_ranking_policy rankby"),
    ("--bind-to", "hwloc_base_binding_policy hwloc_default_binding_policy bindto HYDRA_BINDING"),
    ("--cpu-set", "hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list"),
    ("--cpus-per-rank", "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank"),
    ("--rankfile", "rmaps_rank_file_path orte_rankfile"),
    ("-membind", "HYDRA_MEMBIND"),
    ("--default-hostfile", "orte_default_hostfile prte_default_hostfile"),
    ("--output-filename", "orte_output_filename"),
    ("--kill-after", "odls_base_sigkill_timeout"),
    ("--initial-errhandler", "mpi_initial_errhandler"),
    ("-launcher-exec", "plm_rsh_agent plm_ssh_agent orte_rsh_agent"),
];

/// Parameters that switch an option on.
const SWITCHES: [(&str, &str); 9] = [
    ("-disable-auto-cleanup", "mpi_ft_enable"),
    ("--oversubscribe", "rmaps_base_oversubscribe"),
    ("--nooversubscribe", "rmaps_base_no_oversubscribe"),
    ("--nolocal", "rmaps_base_no_schedule_local"),
    ("--use-hwthread-cpus", "hwloc_base_use_hwthreads_as_cpus"),
    ("--report-bindings", "hwloc_base_report_bindings orte_report_bindings rmaps_base_display_map"),
    ("--tag-output", "orte_tag_output"),
    ("--timestamp-output", "orte_timestamp_output"),
    ("--merge-stderr-to-stdout", "iof_base_redirect_app_stderr_to_stdout"),
];

/// Parameters that are refused unless they have their default.
const FIXED: [(&str, bool); 5] = [
    ("orte_abort_on_non_zero_status", true),
    ("prte_abort_on_non_zero_status", true),
    ("orte_allowed_exit_without_sync", false),
    ("orte_enable_recovery", false),
    ("orte_xml_output", false),
];

impl Parser {
    /// Takes the name and the value of a parameter.
    pub(super) fn parameter(&mut self, flag: &str) -> Result<()> {
        let (name, value) = (self.text(flag)?, self.value(flag)?);
        if !self.apply_parameter(&name, &value).map_err(|cause| cause.within(format!("{flag} {name}")))? {
            self.options.remote.parameters.push([flag.into(), name.into(), value]);
        }
        Ok(())
    }

    /// Applies the parameters in the environment, where the command line leaves room for them.
    pub fn read_environment(&mut self) -> Result<()> {
        let (binds, maps) = (self.directives.binds(), self.directives.maps());
        let mut variables = Vec::from_iter(env::vars_os().filter(|(_, value)| !value.is_empty()));
        variables.sort();
        for (variable, value) in variables {
            let variable = &*variable.to_string_lossy();
            let Some(name) = parameter_name(variable) else { continue };
            let flag = flag_for(&WITH_VALUE, name).or_else(|| flag_for(&SWITCHES, name)).unwrap_or_default();
            let is_overridden = match Setting::of_option(flag.trim_start_matches('-')) {
                Some((Setting::BindTo, _)) => binds,
                Some((Setting::MapBy, implied)) if implied.is_some() || value.as_bytes().starts_with(b":") => {
                    self.directives.decides_oversubscription()
                }
                Some((Setting::HardwareThreadCpus | Setting::MemoryBinding, _)) => false,
                Some(_) => maps,
                None => match flag {
                    "--default-hostfile" => self.default_hosts.is_some(),
                    "--kill-after" => self.options.kill_after.is_some(),
                    "-launcher-exec" => self.options.remote.shell.is_some(),
                    "--output-filename" => self.options.routing.has_files(),
                    _ => false,
                },
            };
            if !is_overridden {
                // What a parameter sets comes before what the command line sets.
                let from_line = std::mem::take(&mut self.for_all);
                self.apply_parameter(name, &value).map_err(|cause| cause.within(variable))?;
                self.for_all.append(&mut self.next.changes);
                self.for_all.extend(from_line);
            }
        }
        Ok(())
    }

    /// Returns whether the parameter means anything here.
    fn apply_parameter(&mut self, name: &str, value: &OsStr) -> Result<bool> {
        if let Some(flag) = flag_for(&WITH_VALUE, name) {
            self.stand_in(flag, Some(value))?;
        } else if let Some(flag) = flag_for(&SWITCHES, name) {
            if is_on(value)? {
                self.stand_in(flag, None)?;
            }
        } else if name == "mca_base_env_list" {
            for entry in value.as_bytes().split(|&byte| byte == b';') {
                if let (name, Some(value)) = split_at_equals(OsStr::from_bytes(entry)) {
                    self.for_all.push(Change::Set(name.into(), value.into()));
                }
            }
        } else if let Some(&(_, default)) = FIXED.iter().find(|(fixed, _)| *fixed == name) {
            if is_on(value)? != default {
                return Err(format!("only the value {} is supported", u8::from(default)).into());
            }
        } else if name == "mca_base_env_list_delimiter" {
            return Err(format!("the MCA parameter {name} is not supported; use -x").into());
        } else if (name.starts_with("rmaps") || name.starts_with("hwloc_")) && !is_harmless(name) {
            return Err(format!("the MCA parameter {name} is not supported; use --map-by and --bind-to").into());
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// Whether `mpiexec` has acted on this variable, so that another launcher must not do so again.
pub fn is_consumed(variable: &str) -> bool {
    let stands_for_option = |name| flag_for(&WITH_VALUE, name).or_else(|| flag_for(&SWITCHES, name)).is_some();
    parameter_name(variable).is_some_and(|name| stands_for_option(name) || name == "mca_base_env_list")
}

fn parameter_name(variable: &str) -> Option<&str> {
    let of_hydra = variable.starts_with("HYDRA_").then_some(variable);
    variable.strip_prefix("OMPI_MCA_").or_else(|| variable.strip_prefix("PRTE_MCA_")).or(of_hydra)
}

fn flag_for(table: &[(&'static str, &str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(_, names)| names.split(' ').any(|other| other == name)).map(|&(flag, _)| flag)
}

fn is_harmless(name: &str) -> bool {
    ["_verbose", "_inherit", "_mem_bind_failure_action"].iter().any(|end| name.ends_with(end))
}

fn is_on(value: &OsStr) -> Result<bool> {
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "1" | "t" | "true" | "y" | "yes" | "enabled" => Ok(true),
        "0" | "f" | "false" | "n" | "no" | "disabled" => Ok(false),
        _ => Err(format!("{value:?} must be 0 or 1").into()),
    }
}
