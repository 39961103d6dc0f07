services:
  transcribe:
    build: {target: cuda}
    environment:
      SAIDWHEN_TRANSCRIBE__DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
