use crate::testing::{self, ReaderOutput, corrupt_bytes};
use proptest::prelude::*;

fn read_text(text: impl AsRef<[u8]>, block_bytes: usize) -> ReaderOutput {
    testing::read_files(&[("t", text.as_ref())], |directory, labels, context| {
        super::read_in_blocks(&directory.join("t"), block_bytes, labels, context)
    })
}

const TRACE: &str = r#"<?xml version="1.0"?>
<!-- an <event timestamp="0" name="commented out"/> -->
<trace>
  <set_aspects><field name="cpu" value="9" type="int"/></set_aspects>
  <event timestamp="1" name="a"><field name="cpu" value="3" type="int"/><field name="s" value="x" type="string"/></event>
  <event timestamp="2" name="a"><field name="cpu" value="4" type="int"/><field name="s" value="y" type="string"/></event>
  <event timestamp="3" name="a"><field name="cpu" value="5" type="int"/><field name="s" value="é&lt;&#65;" type="string"/></event>
  <?note <event ?>
  <event name='b' timestamp=' +4 '>
    <field type='intArray' value='1, -2' name='list'></field>
    <field type='double' value='0.5' name='real'/>
    <field type='long' value='18446744073709551615' name='big'/>
  </event>
  <event timestamp="5" name="c"/>
</trace>
"#;

const EVENTS: [&str; 5] = [
    "1 3 - a: s=x",
    "2 4 - a: s=y",
    "3 5 - a: s=é<A",
    "4 - - b: list=[1,-2] real=0.5 big=18446744073709551615",
    "5 - - c:",
];

#[test]
fn reader_parses_all_syntax_variants_for_any_block_size() {
    for block_bytes in (1..200).step_by(7).chain([1 << 16]) {
        assert_eq!(
            read_text(TRACE, block_bytes),
            ReaderOutput { events: EVENTS.map(Into::into).into(), problems: Vec::new() }
        );
    }
}

#[test]
fn reader_returns_complete_events_of_truncated_file() {
    for length in TRACE.find("<set").unwrap()..TRACE.trim_end().len() {
        let truncated = &TRACE.as_bytes()[..length];
        let complete_count = String::from_utf8_lossy(truncated).matches("</event>").count()
            + usize::from(length >= TRACE.find("\n</trace").unwrap());
        assert_eq!(
            read_text(truncated, 64).assert_problem("incomplete").events,
            EVENTS[..complete_count]
        );
    }
}

#[test]
fn reader_reports_line_of_malformed_xml_for_any_block_size() {
    let cases = [
        (
            r#"timestamp="2" name="a""#,
            r#"timestamp="2""#,
            "error 6: <event> is missing the required attribute `name`",
        ),
        (r#"timestamp="2""#, r#"timestamp="2.5""#, "error 6: `2.5` is not a valid timestamp"),
        (
            r#"timestamp="2""#,
            r#"timestamp="9000000000000000000""#,
            "error 6: `9000000000000000000` is not a valid timestamp",
        ),
        (
            r#""y" type="string"/></event>"#,
            r#""y" type="string"/>"#,
            "error 7: expected <field> or </event>, but found <event>",
        ),
        (r#""y" type="string""#, r#""y" type="text""#, "error 6: `text` is not a valid field type"),
        (r#"value="y""#, r#"value="y" value="z""#, "error 6: the XML is malformed"),
        ("</field>", "</feld>", "error 10: expected </field>, but found </feld>"),
        ("<?note <event ?>", "<!-- open", "error 8: the XML is malformed"),
        ("<?note <event ?>", "stray", "error 8: expected <event> or </trace>, but found text"),
        (
            "<?note <event ?>",
            "</trace>",
            "error 9: expected the end of the file, but found <event>",
        ),
    ];
    for (original, replacement, message) in cases {
        for block_bytes in [40, 1 << 16] {
            read_text(TRACE.replace(original, replacement), block_bytes).assert_problem(message);
        }
    }
}

#[test]
fn reader_does_not_expand_declared_entities() {
    let doctype = r#"<!DOCTYPE trace SYSTEM "none.dtd" [<!ENTITY secret SYSTEM "t"> <!ENTITY inner "text">]><trace>"#;
    let trace = TRACE.replace("<trace>", doctype);
    assert_eq!(read_text(&trace, 40).events, EVENTS);
    read_text(trace.replace(r#""y""#, r#""&inner;""#), 40)
        .assert_problem("error 6: the entity &inner; is not predefined");
    read_text(trace.replace("<?note <event ?>", "&secret;"), 40)
        .assert_problem("error 8: expected <event> or </trace>, but found the entity &secret;");
}

#[test]
fn reader_keeps_mistyped_value_as_text_and_warns() {
    let actual = read_text(TRACE.replace(r#"type="string""#, r#"type="long""#), 1 << 16)
        .assert_problem("warning 5 3: a field's value");
    assert_eq!(actual.events, EVENTS);
}

#[test]
fn reader_uses_declared_encoding() {
    let latin: Vec<u8> = TRACE
        .replace("?>\n<!--", " encoding=\"ISO-8859-1\"?>\n<!--")
        .chars()
        .map(|c| c as u8)
        .collect();
    assert_eq!(read_text(latin, 64).events, EVENTS);
}

proptest! {
    #![proptest_config(testing::create_proptest_config())]

/// A file with a single event is parsed by quick-xml alone, and serves as the reference.
    #[test]
    fn templates_match_quick_xml(values in prop::collection::vec(("-?[0-9]{1,20}|[a-c '>é\t]{0,4}|&amp;", 0..3usize, 0..2usize), 1..12)) {
        let event = |(value, field_type, name): &(String, usize, usize)| {
            let (field_type, name) = (["long", "string", "double"][*field_type], ["cpu", "f"][*name]);
            format!("<event timestamp=\"7\" name=\"e\"><field name=\"{name}\" value=\"{value}\" type=\"{field_type}\"/></event>")
        };
        let events = |values: &[_]| read_text(format!("<trace>{}</trace>", values.iter().map(event).collect::<String>()), 1 << 16).events;
        prop_assert_eq!(events(&values), values.chunks(1).flat_map(events).collect::<Vec<_>>());
    }

    #[test]
    fn corrupt_input_has_same_result_for_any_block_size(text in corrupt_bytes(TRACE.as_bytes())) {
        let fails = |actual: &ReaderOutput| actual.problems.iter().any(|problem| !problem.starts_with("warning"));
        let (single_block, small_blocks) = (read_text(&text, 1 << 16), read_text(&text, 30));
        prop_assert_eq!(fails(&single_block), fails(&small_blocks));
        prop_assert!(fails(&single_block) || single_block == small_blocks);
    }
}
