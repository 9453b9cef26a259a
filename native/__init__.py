"""Owners of native handles. Arrays go in and out; pointers stay here."""
