//! Picks kernel modules with all that they need, unpacked so that the guest does not have to.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectSection};
use ravelin_tool_host::{files, process};
use ravelin_tool_provision as provision;

use super::StockKernel;

/// A directory with the modules `names`, their dependencies and the index that modprobe reads.
pub fn subset(kernel: &StockKernel, names: &[&str]) -> Result<PathBuf> {
    let source = kernel.modules()?;
    let item = format!("modules-{}-{}", kernel.release(), files::fingerprint(names));
    provision::cached(
        &item,
        &format!("the modules of Linux {}", kernel.release()),
        |directory| {
            let built_in = fs::read_to_string(source.join("modules.builtin"))?;
            let mut resolver = Resolver {
                available: files::walk(source.join("kernel"))?
                    .into_iter()
                    .map(|path| (module_name(&path), path))
                    .collect(),
                picked: BTreeMap::new(),
                directory,
            };
            for name in names.iter().map(module_name) {
                if !built_in.lines().any(|line| module_name(line) == name) {
                    resolver.pick(&name)?;
                }
            }
            let index = resolver.picked.iter().map(|(name, needs)| {
                let needs: String = needs
                    .iter()
                    .rev()
                    .map(|need| format!(" {need}.ko"))
                    .collect();
                format!("{name}.ko:{needs}\n")
            });
            files::write(directory.join("modules.dep"), index.collect::<String>())?;
            files::write(directory.join("modules.builtin"), built_in)
        },
    )
}

struct Resolver<'a> {
    available: BTreeMap<String, PathBuf>,
    /// Each module with all that it needs, in the order of loading.
    picked: BTreeMap<String, Vec<String>>,
    directory: &'a Path,
}

impl Resolver<'_> {
    fn pick(&mut self, name: &str) -> Result<Vec<String>> {
        if let Some(needs) = self.picked.get(name) {
            return Ok(needs.clone());
        }
        let path = self
            .available
            .get(name)
            .with_context(|| format!("it has no module `{name}`"))?;
        let mut xz = process::command(provision::system_program("xz", &["xz-utils"])?);
        // With --force, a module that is not compressed passes through.
        let module = process::output(xz.args(["--decompress", "--stdout", "--force"]).arg(path))?;
        files::write(self.directory.join(format!("{name}.ko")), &module)?;
        let mut needs = Vec::new();
        for direct in dependencies(&module)? {
            for need in self.pick(&direct)?.into_iter().chain([direct]) {
                if !needs.contains(&need) {
                    needs.push(need);
                }
            }
        }
        self.picked.insert(name.to_owned(), needs.clone());
        Ok(needs)
    }
}

fn dependencies(module: &[u8]) -> Result<Vec<String>> {
    let module = object::File::parse(module)?;
    let information = module
        .section_by_name(".modinfo")
        .context("a module has no .modinfo")?;
    let information = String::from_utf8_lossy(information.data()?);
    let list = information
        .split('\0')
        .find_map(|entry| entry.strip_prefix("depends="));
    Ok(list
        .unwrap_or_default()
        .split_terminator(',')
        .map(module_name)
        .collect())
}

/// `kernel/drivers/usb-storage.ko.xz` is `usb_storage`.
fn module_name(path: impl AsRef<Path>) -> String {
    path.as_ref()
        .file_prefix()
        .unwrap_or_default()
        .to_string_lossy()
        .replace('-', "_")
}
