use banyan_testkit::Client;
use quick_xml::Reader;
use quick_xml::events::Event;
use serde_json::json;

use super::{PRODUCTS, comes_to_show, gbp, stock};
use crate::{server, shop};

/// The text of every element of that name, in a document that must be well-formed.
async fn texts(shop: &Client, path: &str, name: &str) -> Vec<String> {
    let reply = shop.get(path).anonymous().await;
    reply.expect(200);
    let xml = reply.text;
    assert!(!xml.contains(|it: char| (it < ' ' && it != '\n') || it == '\u{FFFF}') && !xml.contains("]]>"));
    let mut reader = Reader::from_str(&xml);
    while reader.read_event().unwrap() != Event::Eof {}
    let (opening, closing) = (format!("<{name}>"), format!("</{name}>"));
    let inside = xml.split(&opening).skip(1).map(|rest| rest.split_once(&closing).unwrap().0);
    inside.map(|text| quick_xml::escape::unescape(text).unwrap().into_owned()).collect()
}

#[tokio::test]
async fn feeds_need_no_configuration_and_hold_any_text() {
    let shop = shop().await;
    let home = format!("{}/", shop.url());
    assert_eq!(texts(&shop, "/sitemap.xml", "loc").await, [home.as_str()]);
    assert!(texts(&shop, "/feeds/google.xml", "item").await.is_empty());

    let variant = json!({"group": "g", "options": {"Colour": "Red"}});
    let odd = json!({"title": "A<b>", "prices": gbp(1205), "description": "x\u{3} & ]]>\u{FFFF}", "variant": variant});
    stock(&shop, "A&/ é", odd).await;
    stock(&shop, "B", json!({"title": "Plain", "prices": [{"amount": 80, "currency": "JPY"}]})).await;
    comes_to_show(&shop, "", &["A&/ é", "B"]).await;
    let feed = async |name| texts(&shop, "/feeds/google.xml", name).await;
    assert_eq!(feed("g:id").await, ["A&/ é", "B"]);
    assert_eq!(feed("description").await[1..], ["x & ]]>", "Plain"]);
    assert_eq!(feed("g:price").await, ["12.05 GBP", "80 JPY"]);
    assert_eq!(feed("g:color").await, ["Red"]);
    assert_eq!(texts(&shop, "/feeds/google.xml?currency=JPY", "g:id").await, ["B"]);

    let link = texts(&shop, "/sitemap.xml", "loc").await.remove(1);
    assert_eq!(link, format!("{}{PRODUCTS}/A%26%2F%20%C3%A9", shop.url()));
    shop.get(link.strip_prefix(shop.url()).unwrap()).await.expect(200);
    for host in ["a<b", "user@shop.test", "shop.test/path", "shop.test:port"] {
        shop.get("/sitemap.xml").header("x-forwarded-host", host).await.expect(400);
    }
}

#[tokio::test]
async fn a_large_sitemap_is_an_index_whose_parts_list_every_product_once() {
    let settings = json!({"storefront": {"public_url": "https://shop.test/", "product_path": "/p/{sku}"}});
    let shop = server().await.with(settings).started().await;
    let fill =
        "INSERT INTO storefront.listings (amount, amount_below, amount_above, nth, currency, sku, title_key, words)
                SELECT 1, -1, 1, 1, 'GBP', n, '', '' FROM generate_series(100000, 149999) AS n";
    shop.database().sql(fill).await;
    assert_eq!(texts(&shop, "/sitemap.xml", "sitemap").await.len(), 2);
    let mut urls = Vec::new();
    for part in texts(&shop, "/sitemap.xml", "loc").await {
        urls.extend(texts(&shop, part.strip_prefix("https://shop.test").unwrap(), "loc").await.split_off(1));
    }
    assert!(urls.into_iter().eq((100_000..150_000).map(|n| format!("https://shop.test/p/{n}"))));

    shop.database().sql("DELETE FROM storefront.listings WHERE sku = '100000'").await;
    assert_eq!(texts(&shop, "/sitemap.xml", "url").await.len(), 50_000);
}
