//! Gives each bucket only its own part of a long `IN` list on the bucket key.

use std::collections::HashMap;
use std::sync::Arc;

use crate::filter::Filter;
use crate::source::fluss::{self, FlussTable};
use crate::sql::{Conjunct, Expr, Literal};

/// A shorter list is not worth cutting up.
const LONG_LIST: usize = 64;

/// A condition of which one conjunct lists bucket keys.
pub(super) struct KeyList {
    /// The other conjuncts, each with `AND` after it.
    others: String,
    column: String,
    /// Each with its hash.
    literals: Vec<(u32, String)>,
    /// By the number of buckets, and then by bucket.
    conditions: HashMap<i32, HashMap<u32, Arc<str>>>,
}

fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Parenthesized(inner) = expr {
        expr = inner;
    }
    expr
}

/// The literals that a key can equal, if the conjunct is a long list of literals for the bucket key.
fn listed_keys(conjunct: &Conjunct, table: &FlussTable) -> Option<Vec<(u32, String)>> {
    let (Expr::In(value, items), [key]) = (bare(&conjunct.expr), &table.bucket_key[..]) else { return None };
    let Expr::Column(name) = bare(value) else { return None };
    if items.len() < LONG_LIST || crate::columns::spelled_as_in(table.schema.fields(), name) != key {
        return None;
    }
    let (field, hash) = (table.schema.field_with_name(key).ok()?, fluss::key_hasher(table)?);
    let mut literals = Vec::new();
    for item in items {
        let Expr::Literal(literal) = bare(item) else { return None };
        if let Some(value) = Filter::value_of(literal, field).filter(|_| *literal != Literal::Null) {
            literals.push((hash(&[&value])?, literal.to_string()));
        }
    }
    Some(literals)
}

impl KeyList {
    pub(super) fn find(conjuncts: &[Conjunct], table: &FlussTable) -> Option<Self> {
        let lists =
            conjuncts.iter().enumerate().filter_map(|(place, list)| Some((place, listed_keys(list, table)?)));
        let (listed, literals) = lists.max_by_key(|(_, literals)| literals.len())?;
        let others = conjuncts.iter().enumerate().filter(|(place, _)| *place != listed);
        let others: String = others.map(|(_, conjunct)| format!("{} AND ", conjunct.text)).collect();
        // Each bucket gets a copy of the others, so they had better be shared if they are long too.
        (others.len() <= conjuncts[listed].text.len() / LONG_LIST + 1024).then(|| Self {
            others,
            column: table.bucket_key[0].replace('"', "\"\""),
            literals,
            conditions: HashMap::new(),
        })
    }

    /// The condition for the rows of `bucket`, which is one of `count`.
    pub(super) fn condition(&mut self, bucket: i32, count: i32) -> Arc<str> {
        let Self { others, column, literals, conditions } = self;
        let by_bucket = conditions.entry(count).or_insert_with(|| {
            let mut lists = HashMap::<u32, Vec<&str>>::new();
            for (hash, literal) in literals.iter() {
                lists.entry(hash % count as u32).or_default().push(literal);
            }
            let condition = |list: Vec<&str>| format!("{others}\"{column}\" IN ({})", list.join(", ")).into();
            lists.into_iter().map(|(bucket, list)| (bucket, condition(list))).collect()
        });
        by_bucket.get(&(bucket as u32)).cloned().unwrap_or_else(|| "FALSE".into())
    }
}
