//! The root's users and groups.
//!
//! Debian numbers its packages' accounts in the order of installation. An update with one more
//! package would then give one service's data to another, so here a number depends on the name alone.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ravelin_signed_image::digest;

use crate::tree::{Content, Node, Tree};

/// Debian's ranges for the accounts of packages, and of people.
pub const SYSTEM_IDS: Range<u32> = 100..1000;
pub const USER_IDS: Range<u32> = 1000..60000;
/// The one account in those ranges whose number Debian fixes.
const FIXED: &str = "users";
const DATABASES: [&str; 4] = ["/etc/passwd", "/etc/group", "/etc/shadow", "/etc/gshadow"];
const ID: usize = 2;
/// A user's group, and a group's members.
const GROUP_OR_MEMBERS: usize = 3;
const SHELL: usize = 6;

type Rows = Vec<Vec<String>>;

pub struct Accounts<'a> {
    users: Rows,
    groups: Rows,
    passwords: Rows,
    group_passwords: Rows,
    /// The numbers that board.toml chose.
    chosen: &'a BTreeMap<String, u32>,
}

fn row(text: &str) -> Vec<String> {
    text.split(':').map(str::to_owned).collect()
}

fn find<'r>(rows: &'r mut Rows, name: &str) -> Option<&'r mut Vec<String>> {
    rows.iter_mut().find(|row| row[0] == name)
}

impl<'a> Accounts<'a> {
    /// Reads the accounts that the packages made, and renumbers them and their files.
    pub fn adopt(tree: &mut Tree, chosen: &'a BTreeMap<String, u32>) -> Result<Self> {
        let read = |path| Ok::<Rows, anyhow::Error>(tree.text(path)?.lines().map(row).collect());
        let [users, groups, passwords, group_passwords] = DATABASES.map(read);
        let mut accounts = Self {
            users: users?,
            groups: groups?,
            passwords: passwords?,
            group_passwords: group_passwords?,
            chosen,
        };
        let users = renumber(&mut accounts.users, chosen)?;
        let groups = renumber(&mut accounts.groups, chosen)?;
        for user in &mut accounts.users {
            user[GROUP_OR_MEMBERS] =
                translate(&groups, user[GROUP_OR_MEMBERS].parse()?).to_string();
        }
        for node in tree.nodes.values_mut() {
            (node.user, node.group) =
                (translate(&users, node.user), translate(&groups, node.group));
        }
        Ok(accounts)
    }

    /// Adds a group, unless it is there. Returns its number.
    pub fn add_group(&mut self, name: &str, range: Range<u32>) -> Result<u32> {
        if let Some(group) = find(&mut self.groups, name) {
            return Ok(group[ID].parse()?);
        }
        let id = id_of(name, range, self.chosen);
        self.groups.push(row(&format!("{name}:x:{id}:")));
        self.group_passwords.push(row(&format!("{name}:!::")));
        Ok(id)
    }

    /// Adds a user with no password, and its group and home, unless it is there.
    pub fn add_user(&mut self, name: &str, tree: &mut Tree) -> Result<()> {
        if find(&mut self.users, name).is_some() {
            return Ok(());
        }
        let id = id_of(name, USER_IDS, self.chosen);
        let (group, home) = (self.add_group(name, USER_IDS)?, format!("/home/{name}"));
        let line = format!("{name}:x:{id}:{group}::{home}:/usr/sbin/nologin");
        self.users.push(row(&line));
        self.passwords.push(row(&format!("{name}:*:::::::")));
        let mut node = Node::new(Content::Directory, 0o700);
        (node.user, node.group) = (id, group);
        tree.add(home, node)
    }

    /// Gives a user a shell, if it has none.
    pub fn allow_login(&mut self, name: &str) {
        if let Some(user) = find(&mut self.users, name)
            && (user[SHELL].ends_with("/nologin") || user[SHELL].ends_with("/false"))
        {
            user[SHELL] = "/bin/bash".into();
        }
    }

    pub fn join(&mut self, user: &str, group: &str) -> Result<()> {
        ensure!(
            find(&mut self.groups, group).is_some(),
            "the root has no group `{group}`: add the package that makes it, or correct the name"
        );
        let rows = [&mut self.groups, &mut self.group_passwords];
        for row in rows.into_iter().filter_map(|rows| find(rows, group)) {
            let members = &mut row[GROUP_OR_MEMBERS];
            *members = format!("{members},{user}").trim_matches(',').to_owned();
        }
        Ok(())
    }

    /// The numbers of a user and of its group.
    pub fn owner(&mut self, name: &str) -> Result<(u32, u32)> {
        let user = find(&mut self.users, name)
            .with_context(|| format!("the root has no user `{name}`: add a [[debian.user]]"))?;
        Ok((user[ID].parse()?, user[GROUP_OR_MEMBERS].parse()?))
    }

    /// Writes the databases back, unless two names have come to share a number.
    pub fn save(self, tree: &mut Tree) -> Result<()> {
        let is_known = |name| {
            self.users
                .iter()
                .chain(&self.groups)
                .any(|row| row[0] == name)
        };
        if let Some(name) = self.chosen.keys().find(|name| !is_known(name.as_str())) {
            bail!("the root has no account `{name}`: correct `ids` under [debian]");
        }
        for rows in [&self.users, &self.groups] {
            let mut names = BTreeMap::new();
            for row in rows {
                if let Some(other) = names.insert(&row[ID], &row[0]) {
                    bail!(
                        "the accounts `{other}` and `{}` both get the number {}. Give the one that \
                         your devices do not have yet another, as in `ids.{} = 999` under [debian]",
                        row[0],
                        row[ID],
                        row[0]
                    );
                }
            }
        }
        let all = [
            self.users,
            self.groups,
            self.passwords,
            self.group_passwords,
        ];
        for (path, rows) in DATABASES.into_iter().zip(all) {
            let text = String::from_iter(rows.iter().map(|row| row.join(":") + "\n"));
            let node = tree.nodes.get_mut(std::path::Path::new(path));
            node.context("it was read from there")?.content = Content::File(text.into());
        }
        Ok(())
    }
}

/// Stored data depends on this rule, so it never changes.
fn id_of(name: &str, range: Range<u32>, chosen: &BTreeMap<String, u32>) -> u32 {
    let [a, b, c, d, ..] = digest(name.as_bytes());
    // The first of the system's numbers belongs to the group `users`.
    let derived = range.start + 1 + u32::from_le_bytes([a, b, c, d]) % (range.len() as u32 - 1);
    chosen.get(name).copied().unwrap_or(derived)
}

/// Returns each old number with its new one.
fn renumber(rows: &mut Rows, chosen: &BTreeMap<String, u32>) -> Result<BTreeMap<u32, u32>> {
    let mut changes = BTreeMap::new();
    for row in rows.iter_mut().filter(|row| row[0] != FIXED) {
        let old = row[ID].parse()?;
        if let Some(range) = [SYSTEM_IDS, USER_IDS]
            .into_iter()
            .find(|it| it.contains(&old))
        {
            let new = id_of(&row[0], range, chosen);
            changes.insert(old, new);
            row[ID] = new.to_string();
        }
    }
    Ok(changes)
}

fn translate(changes: &BTreeMap<u32, u32>, id: u32) -> u32 {
    changes.get(&id).copied().unwrap_or(id)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// A root in which the broker's account got the number `id`, and owns a file.
    fn root(id: u32) -> Tree {
        let mut tree = Tree::default();
        let passwd = format!("root:x:0:0::/root:/bin/bash\nmosquitto:x:{id}:{id}::/:/bin/false\n");
        let group = format!("root:x:0:\nusers:x:100:\nmosquitto:x:{id}:\n");
        for (path, text) in DATABASES.into_iter().zip([&passwd, &group, "", ""]) {
            tree.file(path, text).unwrap();
        }
        let mut node = Node::new(Content::File(Vec::new()), 0o600);
        (node.user, node.group) = (id, id);
        tree.add("/var/data", node).unwrap();
        tree
    }

    #[test]
    fn numbers_do_not_depend_on_the_order_of_installation() {
        let chosen = BTreeMap::new();
        for id in [101, 998] {
            let mut tree = root(id);
            let mut accounts = Accounts::adopt(&mut tree, &chosen).unwrap();
            accounts.add_user("gateway", &mut tree).unwrap();
            accounts.join("gateway", "users").unwrap();
            assert_eq!(accounts.owner("gateway").unwrap(), (3853, 3853));
            accounts.save(&mut tree).unwrap();
            let file = &tree.nodes[Path::new("/var/data")];
            assert_eq!((file.user, file.group), (382, 382));
            assert!(
                tree.text("/etc/passwd")
                    .unwrap()
                    .contains("mosquitto:x:382:382:")
            );
            assert!(
                tree.text("/etc/group")
                    .unwrap()
                    .contains("users:x:100:gateway\n")
            );
        }
    }

    #[test]
    fn two_names_never_share_a_number() {
        let (mut tree, chosen) = (root(101), BTreeMap::from([("gateway".into(), 382)]));
        let mut accounts = Accounts::adopt(&mut tree, &chosen).unwrap();
        accounts.add_user("gateway", &mut tree).unwrap();
        let error = accounts.save(&mut tree).unwrap_err().to_string();
        assert!(error.contains("ids.gateway"), "{error}");
    }
}
