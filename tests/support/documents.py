"""Small PDF files, Office files and scans, made on the spot."""

import io
import zipfile

from PIL import Image, ImageDraw, ImageFont


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def printed(texts, size=(640, 240), font_size=24):
    """A white picture with each text at its (x, y)."""
    image = Image.new("RGB", size, "white")
    for place, text in texts.items():
        ImageDraw.Draw(image).text(place, text, "black", ImageFont.load_default(font_size))
    return image


def pages_of(document):
    return [(page.label, page.text) for page in document.pages]


def zip_of(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def office_file(document):
    """The bytes of a python-docx, python-pptx, openpyxl or xlwt document."""
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def opendocument(kind, body, styles=""):
    prefixes = {"draw": "drawing", **{name: name for name in ("office", "text", "table", "style", "form")}}
    spaces = " ".join(
        f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in prefixes.items()
    )
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    return zip_of({"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content})


def pdf_of(pages, **entries):
    """A PDF with one text on each page."""
    lines = (
        " ".join(f"<{line.encode('cp1252', 'replace').hex()}> Tj T*" for line in text.splitlines()) for text in pages
    )
    return drawn_pdf([f"BT /F1 10 Tf 13 TL 50 790 Td {page} ET" for page in lines], **entries)


def pdf_stream(content):
    return f"<< /Length {len(content)} >>\nstream\n{content}\nendstream"


def drawn_pdf(pages, trailer="", catalog="", page_entries="", font="/Encoding /WinAnsiEncoding", extra=()):
    """A PDF from each page's operators. The texts are added to those dictionaries, and `extra` objects go last."""
    font = f"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica {font} >>"
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        font,
    ]
    for content in pages:
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F1 3 0 R >> >> "
            f"/Contents {len(objects) + 2} 0 R {page_entries} >>"
        )
        objects.append(pdf_stream(content))
    objects += extra
    body = "%PDF-1.4\n"
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, source in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{source}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode()
