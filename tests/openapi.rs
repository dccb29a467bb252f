//! The public API as a whole, so that a change to it, or to who may use it, shows in review.

use crate::shop;

/// After a change that is meant, run this with `INSTA_UPDATE=always`.
#[tokio::test]
async fn the_document_is_as_committed_and_whole() {
    let shop = shop().await;
    let document = shop.get("/openapi.json").anonymous().await.expect(200);
    let text = serde_json::to_string_pretty(&document).unwrap();
    for reference in text.split(r##""$ref": "#"##).skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(document.pointer(reference).is_some(), "{reference} is not defined");
    }
    for (path, operations) in document["paths"].as_object().unwrap() {
        for operation in operations.as_object().unwrap().values() {
            let declared = operation["parameters"].as_array().into_iter().flatten().filter(|it| it["in"] == "path");
            assert_eq!(declared.count(), path.matches('{').count(), "the parameters of {path}");
        }
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("openapi", text);
    });
    assert!(shop.get("/docs/").anonymous().await.text.contains("swagger"));
}
