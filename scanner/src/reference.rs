//! The tables of `docs/reference.md`, for the tests that keep them true.

pub(crate) struct Row {
    pub(crate) name: &'static str,
    /// If the last of three cells is one value in code, and nothing else.
    pub(crate) default: Option<&'static str>,
}

/// One for each name in the first column of the tables under a second-level heading.
pub(crate) fn rows(heading: &str) -> Vec<Row> {
    let mut sections = include_str!("../../docs/reference.md").split("\n## ");
    let section = sections.find(|section| section.lines().next() == Some(heading)).expect(heading);
    let rows = section.lines().filter(|line| line.starts_with("| `")).flat_map(|line| {
        let cells: Vec<_> = line.trim_matches('|').split('|').map(str::trim).collect();
        let default = cells.get(2).and_then(|cell| cell.strip_prefix('`')?.strip_suffix('`'));
        let default = default.filter(|value| !value.contains('`'));
        cells[0].split('`').skip(1).step_by(2).map(move |name| Row { name, default })
    });
    rows.collect()
}
