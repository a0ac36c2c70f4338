AWSTemplateFormatVersion: "2010-09-09"
Description: The role, the policies and the interruption queue of karp for one EKS cluster

Parameters:
  ClusterName:
    Type: String
    AllowedPattern: "[0-9A-Za-z][0-9A-Za-z_-]*"
  NodeRoleArn:
    Type: String
    Description: The role that your EC2NodeClasses name. A * in it allows several.
    AllowedPattern: "arn:[a-z-]+:iam::[0-9]{12}:role/.+"
  Namespace:
    Type: String
    Default: kube-system
  ServiceAccount:
    Type: String
    Default: karp
  OIDCProvider:
    Type: String
    Description: For IRSA, the cluster's OIDC issuer without https://. Leave it empty for EKS Pod Identity.
    Default: ""
    AllowedPattern: "[0-9A-Za-z./-]*"
  Shadow:
    Type: String
    Description: true gives the role no right to change anything but the archive.
    AllowedValues: ["true", "false"]
    Default: "false"
  ExistingQueue:
    Type: String
    Description: The name of an interruption queue that you have, such as Karpenter's. Leave it empty to make one.
    Default: ""
  Archive:
    Type: String
    Description: BUCKET/PREFIX of the log's archive, if you keep one. The bucket must exist.
    Default: ""
    AllowedPattern: "([a-z0-9.-]+(/[^/*?]+)+)?"

Conditions:
  UsesPodIdentity: !Equals [!Ref OIDCProvider, ""]
  Acts: !Equals [!Ref Shadow, "false"]
  MakesQueue: !Equals [!Ref ExistingQueue, ""]
  Archives: !Not [!Equals [!Ref Archive, ""]]

# Policies are JSON text because CloudFormation substitutes in no key of a YAML map.
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: !If
        - UsesPodIdentity
        - Version: "2012-10-17"
          Statement:
            - Effect: Allow
              Principal: {Service: pods.eks.amazonaws.com}
              Action: [sts:AssumeRole, sts:TagSession]
        - !Sub |
          {
            "Version": "2012-10-17",
            "Statement": [{
              "Effect": "Allow",
              "Principal": {"Federated": "arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${OIDCProvider}"},
              "Action": "sts:AssumeRoleWithWebIdentity",
              "Condition": {"StringEquals": {
                "${OIDCProvider}:aud": "sts.amazonaws.com",
                "${OIDCProvider}:sub": "system:serviceaccount:${Namespace}:${ServiceAccount}"
              }}
            }]
          }

  PodIdentity:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: UsesPodIdentity
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: !Ref Namespace
      ServiceAccount: !Ref ServiceAccount
      RoleArn: !GetAtt Role.Arn

  ObservePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles: [!Ref Role]
      PolicyDocument: !Sub |
        {
          "Version": "2012-10-17",
          "Statement": [
            {
              "Effect": "Allow",
              "Action": [
                "ec2:DescribeCapacityReservations", "ec2:DescribeImages", "ec2:DescribeInstances", "ec2:DescribeInstanceStatus",
                "ec2:DescribeInstanceTypeOfferings", "ec2:DescribeInstanceTypes", "ec2:DescribeLaunchTemplates",
                "ec2:DescribePlacementGroups", "ec2:DescribeSecurityGroups", "ec2:DescribeSpotPriceHistory", "ec2:DescribeSubnets"
              ],
              "Resource": "*",
              "Condition": {"StringEquals": {"aws:RequestedRegion": "${AWS::Region}"}}
            },
            {"Effect": "Allow", "Action": ["pricing:GetProducts", "iam:ListInstanceProfiles"], "Resource": "*"},
            {"Effect": "Allow", "Action": "iam:GetInstanceProfile", "Resource": "arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*"},
            {"Effect": "Allow", "Action": "ssm:GetParameter", "Resource": "arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*"},
            {"Effect": "Allow", "Action": "eks:DescribeCluster", "Resource": "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"},
            {
              "Effect": "Allow",
              "Action": "arc-zonal-shift:GetManagedResource",
              "Resource": "*",
              "Condition": {"StringEquals": {
                "arc-zonal-shift:ResourceIdentifier": "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"
              }}
            }
          ]
        }

  InstancesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Acts
    Properties:
      Roles: [!Ref Role]
      PolicyDocument: !Sub
        - |
          {
            "Version": "2012-10-17",
            "Statement": [
              {
                "Sid": "LaunchFrom",
                "Effect": "Allow",
                "Action": ["ec2:CreateFleet", "ec2:RunInstances"],
                "Resource": [
                  "${EC2}::image/*", "${EC2}::snapshot/*", "${EC2}:*:subnet/*", "${EC2}:*:security-group/*",
                  "${EC2}:*:capacity-reservation/*", "${EC2}:*:placement-group/*"
                ]
              },
              {
                "Sid": "MakeOnlyWhatIsTaggedAsOurs",
                "Effect": "Allow",
                "Action": ["ec2:CreateFleet", "ec2:RunInstances", "ec2:CreateLaunchTemplate"],
                "Resource": [
                  "${EC2}:*:fleet/*", "${EC2}:*:instance/*", "${EC2}:*:volume/*", "${EC2}:*:network-interface/*",
                  "${EC2}:*:spot-instances-request/*", "${EC2}:*:launch-template/*"
                ],
                "Condition": {
                  "StringEquals": {"aws:RequestTag/${Owner}": "owned", "aws:RequestTag/eks:eks-cluster-name": "${ClusterName}"},
                  "Null": {"aws:RequestTag/karpenter.sh/nodepool": "false"}
                }
              },
              {
                "Sid": "TagWhileMaking",
                "Effect": "Allow",
                "Action": "ec2:CreateTags",
                "Resource": "${EC2}:*:*/*",
                "Condition": {
                  "StringEquals": {
                    "ec2:CreateAction": ["CreateFleet", "RunInstances", "CreateLaunchTemplate"],
                    "aws:RequestTag/${Owner}": "owned"
                  }
                }
              },
              {
                "Sid": "UseOurTemplates",
                "Effect": "Allow",
                "Action": ["ec2:CreateFleet", "ec2:RunInstances", "ec2:DeleteLaunchTemplate"],
                "Resource": "${EC2}:*:launch-template/*",
                "Condition": {
                  "StringEquals": {"aws:ResourceTag/${Owner}": "owned"},
                  "Null": {"aws:ResourceTag/karpenter.sh/nodepool": "false"}
                }
              },
              {
                "Sid": "NameOurInstances",
                "Effect": "Allow",
                "Action": "ec2:CreateTags",
                "Resource": "${EC2}:*:instance/*",
                "Condition": {
                  "StringEquals": {"aws:ResourceTag/${Owner}": "owned"},
                  "StringEqualsIfExists": {"aws:RequestTag/eks:eks-cluster-name": "${ClusterName}"},
                  "Null": {"aws:ResourceTag/karpenter.sh/nodepool": "false"},
                  "ForAllValues:StringEquals": {"aws:TagKeys": ["Name", "karpenter.sh/nodeclaim", "eks:eks-cluster-name"]}
                }
              },
              {
                "Sid": "EndOurInstances",
                "Effect": "Allow",
                "Action": "ec2:TerminateInstances",
                "Resource": "${EC2}:*:instance/*",
                "Condition": {
                  "StringEquals": {"aws:ResourceTag/${Owner}": "owned"},
                  "Null": {"aws:ResourceTag/karpenter.sh/nodepool": "false"}
                }
              },
              {
                "Sid": "ReadNotices",
                "Effect": "Allow",
                "Action": ["sqs:GetQueueUrl", "sqs:ReceiveMessage", "sqs:DeleteMessage"],
                "Resource": "arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${QueueName}"
              }
            ]
          }
        - EC2: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}
          Owner: !Sub kubernetes.io/cluster/${ClusterName}
          QueueName: !If [MakesQueue, !GetAtt Queue.QueueName, !Ref ExistingQueue]

  ProfilesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Acts
    Properties:
      Roles: [!Ref Role]
      PolicyDocument: !Sub
        - |
          {
            "Version": "2012-10-17",
            "Statement": [
              {
                "Sid": "GiveNodesTheirRole",
                "Effect": "Allow",
                "Action": "iam:PassRole",
                "Resource": "${NodeRoleArn}",
                "Condition": {"StringEquals": {"iam:PassedToService": ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"]}}
              },
              {
                "Sid": "MakeOurProfiles",
                "Effect": "Allow",
                "Action": ["iam:CreateInstanceProfile", "iam:TagInstanceProfile"],
                "Resource": "${Profiles}/karpenter/${AWS::Region}/${ClusterName}/*",
                "Condition": {
                  "StringEquals": {"aws:RequestTag/${Owner}": "owned", "aws:RequestTag/topology.kubernetes.io/region": "${AWS::Region}"}
                }
              },
              {
                "Sid": "ChangeOurProfiles",
                "Effect": "Allow",
                "Action": ["iam:AddRoleToInstanceProfile", "iam:RemoveRoleFromInstanceProfile", "iam:DeleteInstanceProfile"],
                "Resource": "${Profiles}/*",
                "Condition": {
                  "StringEquals": {"aws:ResourceTag/${Owner}": "owned", "aws:ResourceTag/topology.kubernetes.io/region": "${AWS::Region}"},
                  "Null": {"aws:ResourceTag/karpenter.k8s.aws/ec2nodeclass": "false"}
                }
              }
            ]
          }
        - Profiles: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile
          Owner: !Sub kubernetes.io/cluster/${ClusterName}

  # karp can add to the archive, and can neither read nor delete it.
  ArchivePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Archives
    Properties:
      Roles: [!Ref Role]
      PolicyDocument: !Sub
        - |
          {
            "Version": "2012-10-17",
            "Statement": [
              {"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:${AWS::Partition}:s3:::${Bucket}"},
              {"Effect": "Allow", "Action": "s3:PutObject", "Resource": "arn:${AWS::Partition}:s3:::${Archive}/*"}
            ]
          }
        - Bucket: !Select [0, !Split [/, !Ref Archive]]

  Queue:
    Type: AWS::SQS::Queue
    Condition: MakesQueue
    Properties:
      QueueName: !Sub karp-${ClusterName}
      # A notice of scheduled maintenance comes days ahead, and must outlast a time without a working leader.
      MessageRetentionPeriod: 86400
      SqsManagedSseEnabled: true

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: MakesQueue
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # A message can end a node, so only this stack's rules may send one.
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: [!GetAtt InstanceNotices.Arn, !GetAtt HealthNotices.Arn]
          - Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt Queue.Arn
            Condition:
              Bool: {aws:SecureTransport: false}

  InstanceNotices:
    Type: AWS::Events::Rule
    Condition: MakesQueue
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
          - EC2 Capacity Reservation Instance Interruption Warning
          - EC2 Instance State-change Notification
      Targets: [{Id: karp, Arn: !GetAtt Queue.Arn}]

  HealthNotices:
    Type: AWS::Events::Rule
    Condition: MakesQueue
    Properties:
      EventPattern:
        source: [aws.health]
        detail-type: [AWS Health Event]
        detail: {service: [EC2], eventTypeCategory: [scheduledChange]}
      Targets: [{Id: karp, Arn: !GetAtt Queue.Arn}]

Outputs:
  RoleArn:
    Description: The chart's aws.roleArn, with IRSA
    Value: !GetAtt Role.Arn
  InterruptionQueue:
    Description: The chart's settings.interruptionQueue
    Value: !If [MakesQueue, !GetAtt Queue.QueueName, !Ref ExistingQueue]
