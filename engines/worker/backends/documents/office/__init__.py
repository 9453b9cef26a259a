"""Word files, slides, spreadsheets, OpenDocument and RTF.

anydoc parses them all. Its model of a document has no raised text, symbol fonts, hidden text, form fields or places
to cite, so each format's module first writes those into the file as ordinary text.
"""
