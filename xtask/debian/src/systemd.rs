//! Installs, enables and masks units in a root that is not running.

use anyhow::{Context, Result, ensure};

use crate::tree::Tree;

const PACKAGES_UNITS: &str = "/usr/lib/systemd/system";
pub const OWNERS_UNITS: &str = "/etc/systemd/system";

/// Adds a unit or a drop-in where a package would, so that the owner's take precedence.
pub fn add(tree: &mut Tree, name: &str, text: &str) -> Result<()> {
    tree.file(format!("{PACKAGES_UNITS}/{name}"), text)
}

/// Each key of a unit's `[Install]` section that asks for a link, with each of its values.
pub fn links_of(unit: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = unit.lines().map(str::trim);
    let section = lines.skip_while(|line| *line != "[Install]").skip(1);
    let settings = section
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| line.split_once('='));
    settings
        .map(|(key, values)| (key.trim(), values))
        .filter(|(key, _)| ["WantedBy", "RequiredBy", "UpheldBy", "Alias", "Also"].contains(key))
        .flat_map(|(key, values)| values.split_whitespace().map(move |value| (key, value)))
}

/// The path and the text of a unit, or of its template.
fn find(tree: &Tree, name: &str) -> Result<(String, String)> {
    let template = (name.split_once('@').zip(name.rsplit_once('.')))
        .map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
    let files = [Some(name), template.as_deref()].into_iter().flatten();
    files
        .flat_map(|file| [OWNERS_UNITS, PACKAGES_UNITS].map(|place| format!("{place}/{file}")))
        .find_map(|path| tree.text(&path).ok().map(|text| (path, text)))
        .with_context(|| {
            format!("the root has no unit {name}: correct the name, or add its package")
        })
}

/// Does what `systemctl enable` does.
pub fn enable(tree: &mut Tree, name: &str) -> Result<()> {
    let (mut pending, mut done) = (vec![name.to_owned()], Vec::new());
    while let Some(name) = pending.pop() {
        if done.contains(&name) {
            continue;
        }
        let (path, text) = find(tree, &name)?;
        ensure!(
            !done.is_empty() || links_of(&text).next().is_some(),
            "cannot enable {name}: give it an [Install] section, with WantedBy=multi-user.target"
        );
        for (key, value) in links_of(&text) {
            let link = match key {
                "WantedBy" => format!("{value}.wants/{name}"),
                "RequiredBy" => format!("{value}.requires/{name}"),
                "UpheldBy" => format!("{value}.upholds/{name}"),
                "Alias" => value.to_owned(),
                _ => {
                    pending.push(value.to_owned());
                    continue;
                }
            };
            tree.link(format!("{OWNERS_UNITS}/{link}"), &path)?;
        }
        done.push(name);
    }
    Ok(())
}

/// Does what `systemctl mask` does.
pub fn mask(tree: &mut Tree, name: &str) -> Result<()> {
    find(tree, name)?;
    tree.link(format!("{OWNERS_UNITS}/{name}"), "/dev/null")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instance_is_enabled_from_its_template_with_the_units_that_it_names() {
        let mut tree = Tree::default();
        let template = "[Unit]\nAlias=no.service\n[Install]\nWantedBy = a.target\nAlso=b.timer\n";
        add(&mut tree, "app@.service", template).unwrap();
        let timer = "[Install]\nRequiredBy=c.target\nAlso=b.timer\n";
        add(&mut tree, "b.timer", timer).unwrap();
        add(&mut tree, "static.service", "[Service]\n").unwrap();
        enable(&mut tree, "app@one.service").unwrap();
        let linked = |name| tree.text(format!("{OWNERS_UNITS}/{name}")).ok();
        assert_eq!(linked("a.target.wants/app@one.service").unwrap(), template);
        assert_eq!(linked("c.target.requires/b.timer").unwrap(), timer);
        assert_eq!(linked("no.service"), None);
        assert!(enable(&mut tree, "static.service").is_err());
        assert!(enable(&mut tree, "absent.service").is_err());
        assert!(mask(&mut tree, "absent.service").is_err());
    }
}
