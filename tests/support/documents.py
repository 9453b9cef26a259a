"""Small PDF files, Word files and scans, made on the spot."""

import io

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


def word_file(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def pdf_of(pages, trailer="", catalog="", page_entries=""):
    """A PDF with one text on each page. The other arguments are added to those dictionaries."""
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        font,
    ]
    for text in pages:
        lines = " ".join(f"<{line.encode('cp1252', 'replace').hex()}> Tj T*" for line in text.splitlines())
        content = f"BT /F1 10 Tf 13 TL 50 790 Td {lines} ET"
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources << /Font << /F1 3 0 R >> >> "
            f"/Contents {len(objects) + 2} 0 R {page_entries} >>"
        )
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    body = "%PDF-1.4\n"
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, source in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{source}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode()
