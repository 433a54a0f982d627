//! The schemas in `protocol/` are those of the types. `KENAZ_BLESS=1 cargo test` writes them again.

use std::fs;

use kenaz::service::protocol::{ErrorReply, HealthReply, RunReply, RunRequest};
use schemars::generate::SchemaSettings;

use crate::harness::ROOT;

#[test]
fn the_schemas_are_not_stale() {
    let reply = || SchemaSettings::default().for_serialize().into_generator();
    let schemas = [
        ("run-request", schemars::schema_for!(RunRequest)),
        ("run-reply", reply().into_root_schema_for::<RunReply>()),
        ("health-reply", reply().into_root_schema_for::<HealthReply>()),
        ("error-reply", reply().into_root_schema_for::<ErrorReply>()),
    ];
    for (name, schema) in schemas {
        let path = format!("{ROOT}/protocol/{name}.schema.json");
        let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
        if std::env::var_os("KENAZ_BLESS").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == text, "{path} is stale: run the tests with KENAZ_BLESS=1");
    }
}
