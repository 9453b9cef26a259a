import kaldi_native_fbank as kaldi
import numpy as np

from engines.media.audio import RATE
from engines.worker.backends.speakers.embedder import filter_banks
from tests.support.audio import note


def test_the_filter_banks_are_kaldis():
    samples = note()[: 3 * RATE]
    options = kaldi.FbankOptions()
    options.frame_opts.dither = 0
    options.frame_opts.window_type = "hamming"
    options.mel_opts.num_bins = 80
    reference = kaldi.OnlineFbank(options)
    reference.accept_waveform(RATE, (samples * 2**15).tolist())
    reference.input_finished()
    expected = np.array([reference.get_frame(frame) for frame in range(reference.num_frames_ready)])
    assert np.abs(filter_banks(samples) - expected).max() < 0.01
