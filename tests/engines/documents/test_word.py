"""Word files read as Word shows them."""

import io

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.support.documents import members_of, office_file, pages_of, printed, saved, zip_of

SPACES = nsdecls("w", "m", "r")
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
UP = '<w:vertAlign w:val="superscript"/>'


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def symbol(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def field(data):
    begin = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
    return f'{begin}<w:r><w:instrText>FORM</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'


def append(file, xml):
    file.element.body[-1:-1] = parse_xml(f"<w:body {SPACES}>{xml}</w:body>")[:]
    return file


def attach(file, kind, name, content):
    part = Part(PackURI(f"/word/{name}"), "application/octet-stream", content.encode(), file.part.package)
    return file.part.relate_to(part, f"{LINKS}/{kind}")


PARAGRAPHS = {
    "50 μg": run("50 ") + symbol("Symbol", "F06D") + run("g"),
    "≥ 5 μm": run("\uf0b3", '<w:rFonts w:ascii="Symbol"/>')
    + run(" 5 ")
    + run("m", '<w:rFonts w:ascii="Symbol"/>')
    + run("m"),
    "10⁻⁶ on the 1st": run("10") + run("-", UP) + run("6", UP) + run(" on the 1") + run("st", UP),
    "2^(k+1) CO₂": run("2") + run("k+1", UP) + run(" CO") + run("2", '<w:vertAlign w:val="subscript"/>'),
    r"$\frac{1}{2}$": "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num>"
    "<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
    "-5": "<w:r><w:noBreakHyphen/><w:t>5</w:t></w:r>",
    "Pay 20": run("Pay ") + "<w:del><w:r><w:delText>10</w:delText></w:r></w:del>" + f"<w:ins>{run('20')}</w:ins>",
    "Moved once": f"<w:moveFrom>{run('Moved ')}</w:moveFrom><w:moveTo>{run('Moved ')}</w:moveTo>" + run("once"),
    "Stands": run("Stands", '<w:strike w:val="0"/>'),
    "☒ Yes ☐ No": symbol("Wingdings", "F0FE") + run(" Yes ") + symbol("Wingdings", "F0A8") + run(" No"),
    "☒☐": field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>') + field("<w:checkBox/>"),
    "Late": field('<w:ddList><w:result w:val="1"/><w:listEntry w:val="Early"/><w:listEntry w:val="Late"/></w:ddList>'),
}


@pytest.mark.parametrize("shown", PARAGRAPHS)
def test_a_paragraph_means_what_it_shows(documents, shown):
    document = documents.load(office_file(append(docx.Document(), f"<w:p>{PARAGRAPHS[shown]}</w:p>")))
    assert (document.text, document.notice) == (shown, "")


def test_what_is_left_out_is_named_with_its_heading(documents):
    file = docx.Document()
    file.styles.add_style("Secret", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    file.add_heading("Pets")
    append(file, f"<w:p>{run('Pets are ')}{run('not ', '<w:dstrike/>')}{run('allowed.')}</w:p>")
    file.add_heading("Rent")
    file.add_paragraph("It is 60.").add_run(" Or 30.", "Secret")
    file.add_heading("Map")
    file.add_picture(io.BytesIO(saved(printed({}))))
    append(file, f"<w:p>{symbol('Webdings', 'F021')}</w:p>")
    document = documents.load(office_file(file))
    assert pages_of(document) == [
        ("Pets", "Pets\nPets are allowed."),
        ("Rent", "Rent\nIt is 60."),
        ("Map", "Map\n\ufffd"),
    ]
    assert document.notice == (
        "Struck-out text was left out: Pets. Hidden text was left out: Rent. Pictures were not read: Map. "
        "Characters that could not be read are shown as \ufffd: Map."
    )


def test_tables_keep_their_columns_and_stay_in_order(documents):
    file = docx.Document()
    file.sections[0].header.paragraphs[0].text = "Draft 7"
    file.add_heading("Prices")
    table = file.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Drinks"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Tea"
    for place, text in {(0, 2): "Price", (1, 1): "hot|iced", (2, 2): "2.50"}.items():
        table.cell(*place).text = text
    row = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in ("Milk", "", "1.10"))
    table._tbl.append(parse_xml(f"<w:sdt {SPACES}><w:sdtContent><w:tr>{row}</w:tr></w:sdtContent></w:sdt>"))
    file.add_paragraph("Tax is included.")
    rows = "Drinks | | Price\nTea | hot\\|iced |\nTea | | 2.50\nMilk | | 1.10"
    assert pages_of(documents.load(office_file(file))) == [
        ("Prices", f"Prices\n{rows}\nTax is included."),
        ("header", "Draft 7"),
    ]


def test_clauses_have_the_numbers_that_word_gives_them(documents):
    file = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="{start}"/><w:numFmt w:val="decimal"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for level, (start, text) in enumerate([(7, "%1."), (1, "%1.%2"), (1, "%1.%2.%3")])
    )
    numbering = file.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {SPACES} w:abstractNumId="90">{levels}</w:abstractNum>'))
    first, second = (numbering.add_num(90).numId for _ in range(2))

    def item(number, level=0):
        return f'<w:numPr {SPACES}><w:ilvl w:val="{level}"/><w:numId w:val="{number}"/></w:numPr>'

    file.styles.add_style("Sub", WD_STYLE_TYPE.PARAGRAPH).element.get_or_add_pPr().append(parse_xml(item(first, 1)))
    append(file, f"<w:p><w:pPr>{item(first)}</w:pPr>{run('Rent')}</w:p>")
    file.add_paragraph("Monthly", "Sub")
    append(file, f"<w:p><w:pPr>{item(first)}<w:rPr><w:del/></w:rPr></w:pPr></w:p>")
    append(file, f"<w:p><w:pPr>{item(second)}</w:pPr>{run('Smoking')}</w:p>")
    for level, text in ((2, "Pipes"), (1, "Fines")):
        append(file, f"<w:p><w:pPr>{item(second, level)}</w:pPr>{run(text)}</w:p>")
    clauses = ["7. Rent", "  7.1 Monthly", "8. Smoking", "    8.1.1 Pipes", "  8.2 Fines"]
    assert documents.load(office_file(file)).text.splitlines() == clauses


def test_notes_and_comments_stand_at_their_place(documents):
    file = docx.Document()
    note = f'<w:footnote w:id="1"><w:p>{run("Up to 2 m")}{run("2", UP)}.</w:p></w:footnote>'
    attach(file, "footnotes", "footnotes.xml", f"<w:footnotes {SPACES}>{note}</w:footnotes>")
    append(file, f'<w:p>{run("Storage is free.")}<w:r><w:footnoteReference w:id="1"/></w:r></w:p>')
    file.add_comment(file.add_paragraph("Parking is not.").runs, "Since when?", "Reviewer")
    assert documents.load(office_file(file)).text.splitlines() == [
        "Storage is free. [Note: Up to 2 m²]",
        "Parking is not. [Comment by Reviewer: Since when?]",
    ]


def test_a_web_page_inside_is_read(documents):
    file = docx.Document()
    link = attach(file, "aFChunk", "chunk.html", "<html><p>340 tiles</p><p>2 days</p></html>")
    assert documents.load(office_file(append(file, f'<w:altChunk r:id="{link}"/>'))).text == "340 tiles\n2 days"


@pytest.mark.parametrize(
    "changes",
    [
        {
            b"schemas.openxmlformats.org/wordprocessingml/2006/": b"purl.oclc.org/ooxml/wordprocessingml/",
            b"schemas.openxmlformats.org/officeDocument/2006/": b"purl.oclc.org/ooxml/officeDocument/",
        },
        {b"document.main+xml": b"template.main+xml"},
        {b'Target="fontTable.xml"': b'Target="NULL"', b'Target="webSettings.xml"': b'Target="#_top"'},
    ],
    ids=["strict", "template", "links that lead nowhere"],
)
def test_a_file_that_word_opens_is_not_called_damaged(documents, changes):
    members = members_of(office_file(append(docx.Document(), f"<w:p>{run('10')}{run('6', UP)}</w:p>")))
    for old, new in changes.items():
        members = {name: content.replace(old, new) for name, content in members.items()}
    assert documents.load(zip_of(members)).text == "10⁶"
