//! The control groups whose limits hold for this process.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

pub struct Group {
    pub folder: PathBuf,
    /// Whether it is of the second version, whose files have other names.
    pub unified: bool,
}

impl Group {
    /// The text of one of its files, or none.
    pub fn read(&self, file: &str) -> String {
        read_to_string(self.folder.join(file)).unwrap_or_default()
    }
}

/// The process's own groups that may have `controller`, and all above them, in the file system at `root`.
pub fn groups(root: &Path, controller: &str) -> Vec<Group> {
    let membership = read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let own = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    own.filter(|(controllers, _)| controllers.is_empty() || controllers.split(',').any(|one| one == controller))
        .flat_map(|(controllers, path)| {
            let unified = controllers.is_empty();
            let mount = root.join("sys/fs/cgroup").join(if unified { "" } else { controller });
            Path::new(path).ancestors().map(move |path| Group { folder: mount.join(path), unified })
        })
        .collect()
}

/// A folder that stands for the root of the file system.
#[cfg(test)]
pub struct FakeRoot(PathBuf);

#[cfg(test)]
impl FakeRoot {
    pub fn new(name: &str) -> FakeRoot {
        FakeRoot(std::env::temp_dir().join(format!("volley-{name}-{}", std::process::id())))
    }

    pub fn with(&self, file: &str, text: &str) -> &Path {
        std::fs::create_dir_all(self.0.join(file).parent().unwrap()).unwrap();
        std::fs::write(self.0.join(file), text).unwrap();
        &self.0
    }
}

#[cfg(test)]
impl Drop for FakeRoot {
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.0).unwrap();
    }
}
