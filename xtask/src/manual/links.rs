//! Every relative link in our Markdown leads to a file, and to a heading if it names one.

use std::fs;
use std::path::{Path, PathBuf};

use crate::workspace;

fn pages(directory: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".md") {
            found.push(entry.path());
        } else if entry.file_type().unwrap().is_dir() && name != "target" && !name.starts_with('.')
        {
            pages(&entry.path(), found);
        }
    }
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim();
    let mut anchor = title.to_lowercase().replace(' ', "-");
    anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    Some(anchor)
}

fn broken_links(page: &Path) -> Vec<String> {
    let is_whole = |link: &str| {
        let (file, heading) = link.split_once('#').unwrap_or((link, ""));
        let target = match file {
            "" => page.to_owned(),
            file => page.parent().unwrap().join(file),
        };
        let has_heading = |text: String| text.lines().filter_map(anchor).any(|it| it == heading);
        target.exists() && (heading.is_empty() || has_heading(prose(&target)))
    };
    let text = prose(page);
    let links = text.split("](").skip(1);
    // A colon makes it a URL, or a path for rustdoc.
    links
        .filter_map(|rest| Some(rest.split_once(')')?.0))
        .filter(|link| !link.contains(':') && !is_whole(link))
        .map(|link| format!("{}: {link}", page.display()))
        .collect()
}

#[test]
fn every_link_and_anchor_leads_somewhere() {
    let mut all = Vec::new();
    pages(workspace::root().unwrap(), &mut all);
    assert!(
        all.iter()
            .any(|page| page.ends_with("docs/reference/commands.md"))
    );
    let broken: Vec<_> = all.iter().flat_map(|page| broken_links(page)).collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn missing_file_or_heading_is_found() {
    let directory = tempfile::tempdir().unwrap();
    let page = directory.path().join("a.md");
    let text = "# Xen's `[tee]`\n```\n# code\n```\n[a](a.md#xens-tee) [b](b.md) [c](#code)";
    fs::write(&page, text).unwrap();
    let expected = ["b.md", "#code"].map(|link| format!("{}: {link}", page.display()));
    assert_eq!(broken_links(&page), expected);
}
