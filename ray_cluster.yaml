# A Ray cluster on AWS: a head that drives searches, and spot GPU workers that exist only while trials wait.
# Replace the two values marked CHANGE, make the two IAM profiles (docs/how-to/cluster.md), and run from this folder:
#
#     ray up ray_cluster.yaml
#
# Keep secrets out of this file. It is copied to the head and kept in git.

cluster_name: bertoxic
auth_mode: token
max_workers: 8
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # Offers nothing, so no trial competes with the driver.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      # Ubuntu 24.04 with NVIDIA's driver. Ray needs the same Python on every node, so all share the image.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: bertoxic-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3}
  gpu_worker:
    min_workers: 0
    max_workers: 8
    # GPU_GB is the memory of one card, from which a search works out how many trials can share it.
    resources: {CPU: 4, GPU: 1, GPU_GB: 22}
    node_config:
      InstanceType: g6.xlarge
      ImageId: *image
      # Workers write checkpoints to S3, and Ray gives them no profile by default.
      IamInstanceProfile: {Name: bertoxic-worker}
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

# Only what the installation needs: Ray reads every mounted file, and the checkout holds .venv and mlflow/.env.
file_mounts:
  ~/bertoxic-search/LICENSE: LICENSE
  ~/bertoxic-search/README.md: README.md
  ~/bertoxic-search/constraints.txt: constraints.txt
  ~/bertoxic-search/pyproject.toml: pyproject.toml
  ~/bertoxic-search/bertoxic: bertoxic
  ~/bertoxic-search/search: search
  ~/bertoxic-search/search_spaces: search_spaces
cluster_synced_files: []
rsync_exclude: ["**/__pycache__"]

setup_commands:
  # Ray runs each command after ~/.bashrc, so its processes and their jobs inherit these.
  - |
    cat > ~/bertoxic.env <<END
    # CHANGE: a folder of your bucket, for checkpoints and the state of searches. The default of --storage.
    export BERTOXIC_STORAGE=s3://YOUR-BUCKET/searches
    # CHANGE: the tracking server, as the head reaches it.
    export MLFLOW_TRACKING_URI=https://mlflow.example.com
    export PATH=$HOME/venv/bin:\$PATH
    export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=off
    export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI= MLFLOW_DISABLE_AGENT_HINT=1
    export HF_HUB_DISABLE_TELEMETRY=1 DISABLE_SAFETENSORS_CONVERSION=1
    END
    grep -qs bertoxic.env ~/.bashrc || echo 'source ~/bertoxic.env' >> ~/.bashrc
  # A new machine may still be updating itself, and holds apt's locks meanwhile.
  - for try in $(seq 30); do sudo apt-get update -qq && break; sleep 10; done
  - sudo apt-get -o DPkg::Lock::Timeout=600 install -qq --yes python3-venv
  - test -x ~/venv/bin/pip || python3 -m venv ~/venv
  - cd ~/bertoxic-search && rm -rf build && ~/venv/bin/pip install -c constraints.txt '.[s3]'

head_setup_commands:
  - sudo apt-get -o DPkg::Lock::Timeout=600 install -qq --yes wordnet-base
  - mkdir -p ~/.mlflow

worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  # The Jobs API stays on loopback. `ray dashboard ray_cluster.yaml` reaches it over SSH.
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
