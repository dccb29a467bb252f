use super::Survey;
use crate::imports::job::Options;

/// Each entry as `line sku | title | prices | stock | policy | variant`, leaving out what is not set.
fn read(file: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let (file, mut lines) = (file.as_ref(), Vec::new());
    let options = Options { currency: "EUR".parse().ok(), ..Options::default() };
    let survey = Survey::of(file, options).map_err(|error| error.to_string())?;
    let read = survey.read(file, 0, |batch| {
        for entry in batch.entries {
            let mut parts = Vec::new();
            match entry.item {
                Some(Ok(item)) => {
                    parts.push(item.sku.to_string());
                    parts.extend(item.fields.title.map(|title| title.to_string()));
                    parts.extend(item.fields.description.map(|description| description.to_string()));
                    parts.extend(item.fields.prices.iter().map(ToString::to_string));
                    parts.extend(item.on_hand.map(|units| units.to_string()));
                    parts.extend(item.policy.map(|policy| policy.to_string()));
                    parts.extend(item.fields.category.map(|category| category.to_string()));
                    parts.extend(item.fields.variant.map(|variant| serde_json::to_string(&variant).unwrap()));
                }
                Some(Err(why)) => parts.push(format!("skipped: {why}")),
                None => {}
            }
            lines.push(format!("{} {}", entry.line, [parts, entry.notes].concat().join(" | ")));
        }
        Ok(())
    });
    read.map(|()| lines).map_err(|error| error.to_string())
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for (file, first, second) in [
        ("sku,title,price,stock\n007,'Tis a mug,1234.50,3\nB,Pot,8,1000", 2, 3),
        ("\u{feff}SKU ; Title;PRICE;On hand\r\n'007;'Tis a mug;1.234,50 €;3\r\n;;;\r\n\r\nB;Pot;8;1.000\r\n", 2, 5),
        ("Price list, spring\n\nsku\tname\tprice\tqty\n=\"007\"\t'Tis a mug\t1 234,5\t3\nB\tPot\t8,00\t1000\n", 4, 5),
        ("sku,title,price,stock\r007,'Tis a mug,1234.5,3,\rB,Pot,8,\"1,000\",\r", 2, 3),
        (
            "{\"sku\":\"007\",\"title\":\"'Tis a mug\",\"price\":1234.50,\"stock\":3}\n\n\
             {\"stock\":1e3,\"sku\":\"B\",\"name\":\"Pot\",\"price\":\"8\"}",
            1,
            3,
        ),
    ] {
        let expected =
            [format!("{first} 007 | 'Tis a mug | 1234.50 EUR | 3"), format!("{second} B | Pot | 8.00 EUR | 1000")];
        assert_eq!(read(file).unwrap(), expected, "{file}");
    }
}

#[test]
fn json_lines_are_known_below_a_remark() {
    let file = "// Spring\r{\"sku\":\"A\",\"stock\":1}\r{\"sku\":\"B\",\"stock\":2}";
    assert_eq!(read(file).unwrap(), ["1 skipped: not one JSON object (column 1)", "2 A | 1", "3 B | 2"]);
}

#[test]
fn a_workbook_is_read_as_its_cells_show() {
    let expected = ["4 1001 | Mug | 19.99 EUR | 3", "6 B | Pot | 0.30 EUR", "7 skipped: price: the cell holds a date"];
    assert_eq!(read(include_bytes!("price-list.xlsx")).unwrap(), expected);
}

#[test]
fn a_doubtful_row_is_skipped_with_its_line_and_cause() {
    let file = "sku,title,price,colour\nA,\"Two\nlines\",1,\nB,Pot,12,50,\nC,Pan,1.234,\nA,Again,2,\n4.00638E+12,Tin,1,\n,Lid,1,\nD,3,red";
    let expected = [
        "1 these columns are not imported: colour",
        "2 A | Two\nlines | 1.00 EUR",
        "4 skipped: it has more cells than the header; quote a value that holds the separator",
        "5 skipped: price: `1.234` may be 1.234 or 1234; say which with --decimal-mark point or comma",
        "6 skipped: this SKU is on line 2 already",
        "7 skipped: sku: a spreadsheet has rounded it as a number; format the column as text",
        "8 skipped: the row has no SKU",
        "9 skipped: it has 3 of the header's 4 cells; give the empty ones too",
    ];
    assert_eq!(read(file).unwrap(), expected);
}

#[test]
fn a_file_that_cannot_be_trusted_is_refused_whole() {
    for (file, cause) in [
        (&b"sku,title\nA,Mug\nB,Caf\xe9\n"[..], "line 3 is not UTF-8; save the file as UTF-8"),
        (b"\xff\xfes\0k\0u\0", "line 1 is not UTF-8"),
        (b"sku,title\nA,\"Mug\nB,Pot\n", "line 2 opens a quote"),
        (
            b"sku,title,price\nA,\"Big mug,5\nB,Pot,6\nC,\"Small mug\",7",
            "line 2 opens a quote, and the next one, on line 4, does not end the cell",
        ),
        (b"sku,title\nA,\"A \"lucky\" mug\"", "line 2 opens a quote, and the next one, on line 2,"),
        (b"sku,title,name\nA,Mug,Cup", "line 1: the columns `title` and `name` mean the same"),
        (b"A,Mug,1.50", "there is no header"),
        (b"PK\x03\x04 and no more", "cannot be read as an XLSX"),
    ] {
        let outcome = read(file);
        assert!(outcome.as_ref().is_err_and(|why| why.contains(cause)), "{cause}: {outcome:?}");
    }
}

#[test]
fn no_row_grows_without_bound() {
    let (long, rows) = ("x".repeat(8 << 20), format!("B,{}\n", "x".repeat(1 << 10)).repeat(8 << 10));
    for (file, cause) in [
        (format!("sku,title\nA,\"Mug\n{rows}"), "line 2 begins a row of over 8 MiB; look there for a quote"),
        (format!("sku,title\nA,{long}"), "line 2 begins a row of over 8 MiB"),
        (format!("{{}}\n{{\"sku\": \"{long}\"}}"), "line 2 begins a row of over 8 MiB"),
        (format!("sku,title\nA{}", ",".repeat(20_000)), "line 2 has over 16384 cells"),
    ] {
        assert!(read(file).is_err_and(|why| why.contains(cause)), "{cause}");
    }
}

#[test]
fn quotes_are_kept_or_reported() {
    let tabs = "sku\ttitle\nA\t\"Lucky\" mug\nB\t5\" nail\nC\t \"A \"\"b\"\"\tc\" \r\nD\t\"\"\"d\"\" e\"";
    assert_eq!(read(tabs).unwrap(), ["2 A | \"Lucky\" mug", "3 B | 5\" nail", "4 C | A \"b\"\tc", "5 D | \"d\" e"]);
    let joined = "2 A | Mug,5\nB,Nail 5 | 7.00 EUR | quotes make one row of lines 2 to 3, though each looks like a row";
    assert_eq!(read("sku,title,price\nA,\"Mug,5\nB,Nail 5\",7").unwrap(), [joined]);
}

#[test]
fn each_of_several_joined_files_has_its_own_header() {
    let file = "sku,price,stock\nA,5,3\n\u{feff}SKU,stock,price\nB,4,6\nsku,title,category,stock\nC,SKU,Brand,1";
    assert_eq!(read(file).unwrap(), ["2 A | 5.00 EUR | 3", "4 B | 6.00 EUR | 4", "6 C | SKU | 1 | Brand"]);
}

#[test]
fn a_sign_in_the_header_must_be_that_of_the_currency() {
    let refused = "3 skipped: price: the header says ¥, which is not the sign of EUR";
    assert_eq!(read("sku,Price (¥),currency\nA,500,JPY\nB,500,").unwrap(), ["2 A | 500 JPY", refused]);
    assert!(read("sku,Price (₹)\nA,500").unwrap()[0].contains("the header says ₹"));
}

#[test]
fn a_file_sets_nothing_that_it_has_only_part_of() {
    for (file, expected) in [
        ("ID,SKU,Regular price,Short description\n1,A,5,Brief", "1 these columns are not imported: Short description"),
        ("ID,SKU,Regular price,Short description,Description\n1,A,5,Brief,", "2 A | Brief | 5.00 EUR"),
        (
            "Handle,Variant SKU,Variant Inventory Tracker\ntee,A,shopify",
            "2 A | its stock policy stays, as that takes both the inventory tracker and policy",
        ),
        ("sku,group\nA,tee", "2 A | its group was left out, as it is set only together with an `options` column"),
    ] {
        assert_eq!(read(file).unwrap()[0], expected);
    }
}

#[test]
fn a_later_row_in_another_currency_only_adds_its_price() {
    let file = "sku,title,stock,currency,price\nA,Mug,3,GBP,5\nB,Pot,1,GBP,1\nA,Becher,9,EUR,6\nA,Mug,3,USD,7";
    let expected =
        ["4 A | Mug | 6.00 EUR | only its price was taken, as line 2 gives the rest", "5 A | Mug | 7.00 USD"];
    assert_eq!(read(file).unwrap()[2..], expected);
}

#[test]
fn a_variant_inherits_nothing_from_a_shifted_row() {
    let file = "Handle,Title,Vendor,Variant SKU\ntee,Acme,A\ntee,,,B";
    assert_eq!(read(file).unwrap()[1], "3 skipped: its product's row, on line 2, cannot be read");
}

#[test]
fn every_shopify_variant_arrives() {
    let file = "\
Handle,Title,Option1 Name,Option1 Value,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src
tee,Tee,Size,S,'01,shopify,-2,deny,10.00,a.jpg
tee,,,Extra large,'01,shopify,4,continue,12.00,b.jpg
tee,,,,,,,,,c.jpg
card,Card,Title,Default Title,,,0,deny,5.00,";
    let expected = [
        r#"2 01 | Tee | 10.00 EUR | 0 | tracked | {"group":"tee","options":{"Size":"S"}} | a stock of -2 became 0"#,
        r#"3 tee-Extra-large | Tee | 12.00 EUR | 4 | backordered | {"group":"tee","options":{"Size":"Extra large"}} | its SKU `01` is on line 2 too, so it is `tee-Extra-large`"#,
        "5 card | Card | 5.00 EUR | 0 | untracked | it has no SKU, so it is `card`",
    ];
    assert_eq!(read(file).unwrap(), expected);
}

#[test]
fn a_woocommerce_variation_finds_its_parent_anywhere() {
    let file = "\
ID,Type,SKU,Name,In stock?,Stock,Sale price,Regular price,Categories,Parent,Attribute 1 name,Attribute 1 value(s)
2,variation,,Cap - Red,1,,8,9,,id:1,Colour,Red
1,variable,cap,Cap,1,,,,\"Hats\\, caps, Sale\",,Colour,\"Red, Blue\"
3,grouped,set,Set,1,,,,,,,
4,\"simple, virtual\",song,Song,0,,,1,,,,";
    let expected = [
        r#"2 woo-2 | Cap - Red | 8.00 EUR | untracked | Hats, caps | {"group":"cap","options":{"Colour":"Red"}} | it has no SKU, so it is `woo-2` | it is on sale, so the sale price was taken"#,
        "4 skipped: the type `grouped` only points to other products, and cannot be ordered",
        "5 song | Song | 1.00 EUR | 0 | tracked",
    ];
    assert_eq!(read(file).unwrap(), expected);
}
