"""PDF files: each page's own text in reading order, and OCR for its pictures."""

from engines.worker.backends.documents.pdf.pages import is_pdf, read_pdf, render_page

__all__ = ["is_pdf", "read_pdf", "render_page"]
