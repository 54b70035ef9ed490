//! Whether a statement for another database can change it. This guards against mistakes; only that
//! database's own permissions guard against intent.

use sqlparser::dialect::{Dialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

const READ_VERBS: [&str; 9] =
    ["SELECT", "WITH", "VALUES", "TABLE", "FROM", "SHOW", "DESCRIBE", "DESC", "EXPLAIN"];
/// Inside a statement that starts as a read. `INTO` stands for every form of INSERT and MERGE too.
const WRITE_WORDS: [&str; 5] = ["INTO", "UPDATE", "DELETE", "CREATE", "REFRESH"];
/// Statements of one word. Any other single word is a name, which some servers take for a query.
const LONE_VERBS: [&str; 10] = [
    "VACUUM",
    "REINDEX",
    "ANALYZE",
    "CHECKPOINT",
    "CLUSTER",
    "BEGIN",
    "COMMIT",
    "END",
    "ROLLBACK",
    "SHUTDOWN",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    Reads,
    /// It is a query, but calls a function that is not one of SQL's own.
    MayWrite,
    Writes,
}

impl Effect {
    /// Dialects differ on where a string or a comment ends, so the worst reading counts.
    pub(crate) fn of(sql: &str) -> Self {
        let dialects: [&dyn Dialect; 2] = [&PostgreSqlDialect {}, &SQLiteDialect {}];
        let readings = dialects.into_iter().map(|dialect| {
            let mut tokens = Vec::new();
            let is_whole = Tokenizer::new(dialect, sql).tokenize_with_location_into_buf(&mut tokens).is_ok();
            let mut tokens: Vec<Token> = tokens.into_iter().map(|token| token.token).collect();
            tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
            let effect = tokens.split(|token| *token == Token::SemiColon).map(of_statement).max();
            (is_whole, effect.unwrap_or(Self::Reads))
        });
        let (whole, cut): (Vec<_>, Vec<_>) = readings.partition(|(is_whole, _)| *is_whole);
        let worst = |readings: Vec<(bool, Self)>| readings.into_iter().map(|(_, effect)| effect).max();
        // A statement that neither can read to its end is judged by its start.
        worst(whole).or(worst(cut).max(Some(Self::MayWrite))).unwrap_or(Self::MayWrite)
    }
}

fn is_one_of(token: &Token, words: &[&str]) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && words.iter().any(|known| word.value.eq_ignore_ascii_case(known)))
}

fn of_statement(tokens: &[Token]) -> Effect {
    let Some(first) = tokens.iter().find(|token| **token != Token::LParen) else { return Effect::Reads };
    let reads = match tokens {
        [only] => !is_one_of(only, &LONE_VERBS),
        _ if is_one_of(first, &["SHOW"]) => true,
        [_, Token::Word(name), ..] if is_one_of(first, &["PRAGMA"]) => {
            return match ["_info", "_xinfo", "_list"]
                .iter()
                .any(|end| name.value.to_ascii_lowercase().ends_with(end))
            {
                true => Effect::Reads,
                false => Effect::Writes,
            };
        }
        _ => is_one_of(first, &READ_VERBS) && !tokens.iter().any(|token| is_one_of(token, &WRITE_WORDS)),
    };
    let is_call = |pair: &[Token; 2]| matches!(pair, [Token::Word(name), Token::LParen] if name.keyword == Keyword::NoKeyword);
    if !reads {
        Effect::Writes
    } else if tokens.array_windows().any(is_call) {
        Effect::MayWrite
    } else {
        Effect::Reads
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::{self, *};

    #[test]
    fn statements_are_told_apart() {
        for (sql, effect) in [
            ("select count(*) from t where a in (1) and \"update\" = 'delete; drop table t';", Reads),
            ("-- why\n(SELECT 1) UNION (SELECT 2)", Reads),
            ("SELECT \"a\" FROM \"t\" WHERE (\"p\" = 'C:\\') AND (\"q\" = 'update')", Reads),
            ("SHOW CREATE TABLE t", Reads),
            ("pragma table_info(t)", Reads),
            ("SELECT purge_old_rows()", MayWrite),
            ("/* x */ delete from t", Writes),
            ("SELECT 1; DROP TABLE t", Writes),
            ("WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone", Writes),
            ("SELECT * INTO copy FROM t", Writes),
            ("EXPLAIN ANALYZE UPDATE t SET a = 1", Writes),
            ("SELECT $$'$$; DELETE FROM t; SELECT $$'$$", Writes),
            ("PRAGMA user_version = 5", Writes),
            ("CALL p()", Writes),
            ("vacuum", Writes),
        ] {
            assert_eq!(Effect::of(sql), effect, "{sql}");
        }
    }
}
