import pytest

from tests.support.speech_page import SpeechPage


@pytest.fixture
def speech(open_tab):
    return SpeechPage(open_tab("Speech"))
