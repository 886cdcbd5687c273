"""Compares our waveforms and log-mel bands with those of transformers' feature extractors."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
import transformers

RATE = 16_000
# In dB. At the model's rate, only f32 arithmetic differs. At another, transformers gets the same
# sound made anew at its rate, and we the file: a resampler may lag by a part of a sample.
SAME, RESAMPLED = 80.0, 40.0


class Clip(NamedTuple):
    name: str
    subtype: str
    seconds: float = 1.3
    rate: int = RATE
    channels: int = 1
    loudness: float = 0.5


CLIPS = [
    Clip("plain.wav", "PCM_16"),
    Clip("bytes.wav", "PCM_U8"),
    Clip("stereo.wav", "PCM_24", channels=2),
    Clip("quiet.wav", "FLOAT", loudness=1e-4),
    Clip("silent.wav", "PCM_16", loudness=0),
    Clip("long.flac", "PCM_16", seconds=2.5),
    Clip("stereo.flac", "PCM_24", channels=2),
]
OTHER_RATES = [Clip(f"{rate}.wav", "FLOAT", rate=rate) for rate in (8_000, 44_100, 48_000)]
EXTRACTORS: list[tuple[str, dict[str, Any], list[Clip]]] = [
    ("Whisper", {}, CLIPS[:1]),
    ("Whisper", {"chunk_length": 2}, CLIPS + OTHER_RATES),
    ("Whisper", {"chunk_length": 2, "feature_size": 128}, CLIPS[:1]),
    ("Whisper", {"chunk_length": 2, "n_fft": 512, "hop_length": 200}, CLIPS[:1]),
    ("Wav2Vec2", {}, CLIPS),
    ("Wav2Vec2", {"do_normalize": False}, CLIPS),
]


def voice(clip: Clip, rate: int) -> np.ndarray:
    """A gliding tone with overtones up to 3 kHz, which swells and fades."""
    time = np.arange(round(clip.seconds * rate)) / rate
    phase = 2 * np.pi * (120 * time + 15 * time**2)
    swell = clip.loudness / 3 * np.sin(np.pi * time / clip.seconds) ** 2
    tones = [sum(np.sin(n * phase + n * side) / n for n in range(1, 16)) for side in (0, 1)]
    return np.stack(tones[: clip.channels], axis=1) * swell[:, None]


def sqnr(program: str, name: str, settings: dict[str, Any], clip: Clip, scratch: Path) -> float:
    config, path = scratch / "preprocessor_config.json", scratch / clip.name
    settings = settings | {"feature_extractor_type": f"{name}FeatureExtractor"}
    config.write_text(json.dumps(settings))
    soundfile.write(path, voice(clip, clip.rate), clip.rate, clip.subtype)
    ours = subprocess.run([program, config, path], capture_output=True, check=True).stdout
    found = np.frombuffer(ours, np.float32)

    samples = soundfile.read(path, always_2d=True)[0] if clip.rate == RATE else voice(clip, RATE)
    extractor = getattr(transformers, settings["feature_extractor_type"]).from_dict(settings)
    features = extractor(samples.mean(axis=1), sampling_rate=RATE, return_tensors="np")
    wanted = features[extractor.model_input_names[0]].ravel().astype(np.float64)
    if wanted.shape != found.shape:
        return -np.inf
    noise = np.square(wanted - found).sum()
    return 10 * np.log10(np.square(wanted).sum() / noise) if noise else np.inf


def run(program: str, chosen: list[str]) -> bool:
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, settings, clips in EXTRACTORS:
            for clip in clips if name in chosen or not chosen else []:
                found = sqnr(program, name, settings, clip, Path(scratch))
                verdicts.append(found >= (SAME if clip.rate == RATE else RESAMPLED))
                verdict = "right" if verdicts[-1] else "WRONG"
                print(f"{name} {settings}, {clip.name}: {verdict}, {found:.1f} dB", flush=True)
    return bool(verdicts) and all(verdicts)
