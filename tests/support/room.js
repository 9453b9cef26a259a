// Run in the page, before Talk. It mixes the answer back into the microphone as echo, and says a visitor's words.
// Both are mixed on the microphone's own clock, so a slow machine changes nothing in them.
() => {
  const room = (window.room = { played: 0 });
  const sourceOf = AudioContext.prototype.createMediaStreamSource;
  AudioContext.prototype.createMediaStreamSource = function (stream) {
    const source = sourceOf.call(this, stream);
    if (room.air?.context === this) {
      const echo = new GainNode(this, { gain: 0.4 });
      source.connect(new DelayNode(this, { delayTime: 0.12 })).connect(echo).connect(room.air);
      return source;
    }
    room.air = new GainNode(this);
    room.file = new GainNode(this, { gain: 0 });
    source.connect(room.file).connect(room.air);
    return room.air;
  };
  room.say = async (wav) => {
    const { context } = room.air;
    const buffer = await context.decodeAudioData(Uint8Array.from(atob(wav), (byte) => byte.charCodeAt(0)).buffer);
    const speech = new AudioBufferSourceNode(context, { buffer });
    speech.connect(room.air);
    speech.start();
  };
  const start = AudioBufferSourceNode.prototype.start;
  AudioBufferSourceNode.prototype.start = function (when) {
    const end = when + this.buffer.duration;
    this.addEventListener("ended", () => this.context.currentTime >= end - 0.05 && (room.played += this.buffer.duration));
    start.call(this, when);
  };
  const send = WebSocket.prototype.send;
  WebSocket.prototype.send = function (data) {
    room.socket = this;
    send.call(this, data);
  };
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (wanted) => {
    if (room.isAllowed) return (room.microphone = await open(wanted));
    throw new DOMException("", "NotAllowedError");
  };
};
