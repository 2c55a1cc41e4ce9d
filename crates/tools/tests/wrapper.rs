//! The compiler wrappers, with `printf` as the compiler, in a prefix whose name needs quoting.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).canonicalize().unwrap().join("a $prefix");
    let _ = fs::remove_dir_all(&prefix);
    fs::create_dir_all(prefix.join("bin")).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_volley"), prefix.join("bin/volley")).unwrap();
    for name in ["mpicc", "mpicxx", "mpif90", "mpicc_abi", "mpicc_ompi"] {
        symlink("volley", prefix.join("bin").join(name)).unwrap();
    }
    prefix
});

/// The words that a command line prints, or its complaint. The prefix becomes `P`.
fn words(variables: &[(&str, &str)], line: &str) -> Result<String, String> {
    let line = shlex::split(line).unwrap();
    let mut command = Command::new(PREFIX.join("bin").join(&line[0]));
    command.env_clear().env("PATH", format!("{}/bin:/usr/bin:/bin", PREFIX.display())).envs(variables.iter().copied());
    let output = command.args(&line[1..]).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let words = shlex::split(std::str::from_utf8(&output.stdout).unwrap()).unwrap();
    Ok(words.join("|").replace(PREFIX.to_str().unwrap(), "P"))
}

#[test]
fn queries_of_both_families_are_answered() {
    for (line, answer) in [
        ("mpicc -show", "cc|-IP/include|-LP/lib|-Wl,-rpath|-Wl,P/lib|-lmpi"),
        ("mpicxx --showme -c 'a \"b\".cc' ''", "c++|-c|a \"b\".cc||-IP/include"),
        ("mpicc -compile_info", "cc|-IP/include"),
        ("mpicc -showme:compile", "-IP/include"),
        ("mpicc_abi -show-link-info", "-LP/lib|-Wl,-rpath|-Wl,P/lib|-lmpi_abi"),
        (
            "mpicc_ompi -show -Itheirs a.c -Ltheirs -lmpi",
            "cc|-IP/include/ompi|-LP/lib/ompi|-Wl,-rpath|-Wl,P/lib|-Itheirs|a.c|-Ltheirs|-lmpi|-lmpi",
        ),
        ("mpicc --showme:libdirs", "P/lib"),
        ("mpif90 --showme:command", "gfortran"),
    ] {
        assert_eq!(words(&[], line).unwrap(), answer);
    }
    assert!(words(&[], "mpicc --showme:colour").unwrap_err().contains("-showme:compile"));
}

#[test]
fn link_flags_are_added_only_when_linking() {
    let run = |line| words(&[("VOLLEY_CC", r#"printf "'%s' ""#)], line).unwrap();
    assert_eq!(run("mpicc 'a b.c'"), "a b.c|-IP/include|-LP/lib|-Wl,-rpath|-Wl,P/lib|-lmpi");
    assert_eq!(run("mpicc -c a.c"), "-c|a.c|-IP/include");
    assert_eq!(run("mpicc -v"), "-v|-IP/include");
}

#[test]
fn a_flag_beats_our_setting_which_beats_the_synonyms() {
    let variables = [("OMPI_CC", "ccache gcc"), ("VOLLEY_CC", "clang")];
    assert_eq!(words(&variables, "mpicc -cc=icx -showme:command").unwrap(), "icx");
    assert_eq!(words(&variables, "mpicc -showme:command").unwrap(), "clang");
    assert_eq!(words(&variables[..1], "mpicc -showme:command").unwrap(), "ccache|gcc");
}

#[test]
fn a_compiler_that_cannot_work_is_explained() {
    assert!(words(&[("MPICH_CC", "mpicc")], "mpicc a.c").unwrap_err().contains("which is this wrapper"));
    assert!(words(&[], "mpicc -cc=no-such-compiler a.c").unwrap_err().contains("cannot run no-such-compiler"));
    assert!(words(&[], "mpicc -cc= a.c").unwrap_err().contains("must be a command"));
}
