use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

pub(super) struct Key(Hmac<Sha256>);

impl Key {
    pub(super) fn new(secret: &SecretString) -> anyhow::Result<Self> {
        let bytes = secret.expose_secret().strip_prefix("whsec_").and_then(|text| BASE64_STANDARD.decode(text).ok());
        let key = bytes.filter(|bytes| (24..=64).contains(&bytes.len())).and_then(|it| Hmac::new_from_slice(&it).ok());
        key.map(Self).context("must be whsec_ and 24 to 64 bytes in base64, such as `openssl rand -base64 32` makes")
    }

    pub(super) fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        let mac = self.0.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body);
        format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standards_own_example_is_signed_alike() {
        let key = Key::new(&"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".into()).unwrap();
        let signature = key.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
