"""The speech pipeline: find the speech, pack it into windows, and have a Recogniser hear each on a lane of its own."""
