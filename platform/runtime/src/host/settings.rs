//! What is said of a mistake in the configuration.

use config::ConfigError;

/// Names the key, but never quotes its value, which may be a secret in the wrong place.
pub fn explain_setting(error: &ConfigError) -> String {
    let message = error.to_string();
    match (error, message.split_once('"').zip(message.rsplit_once('"'))) {
        (ConfigError::At { error, key: Some(key), .. }, _) => format!("{key}: {}", explain_setting(error)),
        _ if message.contains("does not have variant constructor") => {
            "is none of the choices for this key; docs/configuration.md leads to them".to_owned()
        }
        (ConfigError::NotFound(_), _) | (_, None) => message.clone(),
        (_, Some(((before, _), (_, after)))) => format!("{}{after}", before.trim_end_matches([' ', ':'])),
    }
}
